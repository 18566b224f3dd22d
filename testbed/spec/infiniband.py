"""InfiniBand's generations, for the readers of cabling files and of `mlxlink` output."""

LANE_GBPS = {
    "SDR": 2.5,
    "DDR": 5,
    "QDR": 10,
    "FDR10": 10,
    "FDR": 14,
    "EDR": 25,
    "HDR": 50,
    "NDR": 100,
    "XDR": 200,
}
"""The nominal rate of one lane, as rdma-core, the kernel and mstflint give it. Slowest first.

FDR10 has the nominal rate of QDR, but carries a quarter more data, since its line code wastes less.
"""
GENERATION = "|".join(sorted(LANE_GBPS, key=len, reverse=True))
"""A regular expression for a generation's name, which does not take FDR10 for FDR."""
SIGNALLING_GBPS = {
    "SDR": 2.5,
    "DDR": 5,
    "QDR": 10,
    "FDR": 14.0625,
    "EDR": 25.78125,
    "HDR": 53.125,
    "NDR": 106.25,
    "XDR": 212.5,
}
"""The rate of one lane as `iblinkinfo` prints it, which includes the line code."""
