"""A transcript of LLDP neighbours from several systems, and the makings of more tables."""

from pathlib import Path

TRANSCRIPT = Path(__file__).with_name("lldp-transcript.txt").read_text()
EOS = "Port       Neighbor Device ID       Neighbor Port ID       TTL\n"
IOS = "Device ID           Local Intf     Hold-time  Capability      Port ID\n"
NXOS = "Device ID            Local Intf      Hold-time  Capability  Port ID\n"
JUNOS = (
    "Local Interface    Parent Interface    Chassis Id          Port info          System Name\n"
)
SONIC = "LocalPort    RemoteDevice    RemotePortID       Capability    RemotePortDescr\n"


def eos(*rows):
    return EOS + "".join(f"{port:<11}{name:<25}{far:<23}120\n" for port, name, far in rows)


def ios(*rows):
    return IOS + "".join(
        f"{name:<20.20}{port:<15}120{'B':>9}{far:>24}\n" for port, name, far in rows
    )
