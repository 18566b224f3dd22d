"""Lines of invented logs, timed in seconds after 03:00 UTC on a Tuesday, and two cablings."""

from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

HERE = Path(__file__).parent
TUESDAY, CABLING = HERE / "tuesday.log", HERE / "cabling.csv"
TWO_RACKS = {"kind": "leaf-spine", "hosts": 4, "leaves": 2, "spines": 2}
"""Its ring crosses the spines, unlike that of `CABLING`."""
NIC = "enp24s0np0"
T_S = 4.096e-6 * 2**18
"""The timeout at NCCL_IB_TIMEOUT=18."""

_ZERO = datetime(2026, 12, 22, 3, tzinfo=UTC)


def at(seconds, node, hours_east=0):
    time = (_ZERO + timedelta(seconds=seconds)).astimezone(timezone(timedelta(hours=hours_east)))
    return f"{time.isoformat(timespec='microseconds')} {node}"


def _flap(down_s, length_s):
    return [(down_s, "down"), *([] if length_s is None else [(down_s + length_s, "up")])]


def nic_flap(down_s, length_s, host="gpu-a03", port=NIC, **zone):
    bus = f"0000:{sum(port.encode()) % 256:02x}:00.0"
    return [
        f"{at(seconds, host, **zone)} kernel: mlx5_core {bus} {port}: Link {state}"
        for seconds, state in _flap(down_s, length_s)
    ]


def port_flap(down_s, length_s, switch="sjc1-lf01", port="Ethernet16", **zone):
    return [
        f"{at(seconds, switch, **zone)} Ebra: %LINEPROTO-5-UPDOWN: Line protocol on Interface "
        f"{port}, changed state to {state}"
        for seconds, state in _flap(down_s, length_s)
    ]


def bfd_timeout(down_s, length_s, switch, port):
    peer = f"Bfd: %BFD-5-STATE_CHANGE: peer (vrf:default, ip:fe80::1, intf:{port}, srcIp:::, "
    return [
        f"{at(seconds, switch)} {peer}type:normal) changed state from {change}"
        for seconds, change in (
            (down_s, "Up to Down diag DetectTimeout"),
            (down_s + length_s, "Down to Up diag None"),
        )
    ]


def hold_timeout(down_s, length_s, switch, port):
    return [
        f"{at(down_s, switch)} bgpd[52]: %NOTIFICATION: sent to neighbor {port} 4/0 "
        "(Hold Timer Expired) 0 bytes",
        f"{at(down_s + length_s, switch)} bgpd[52]: %ADJCHANGE: neighbor {port} in vrf default Up",
    ]


def completion(host="gpu-a02", status=12):
    return (
        f"{host}:881:882 [0] transport/net_ib.cc:1696 NCCL WARN NET/IB : Got completion from peer "
        f"10.10.0.3<43211> with status={status} opcode=0 len=0 vendor err 129 (Recv)"
    )


def error(seconds, host="gpu-a02", status=12, **zone):
    return [f"{at(seconds, host, **zone)} train[881]: {completion(host, status)}"]


def watchdog(seconds, limit_s=600, host="gpu-a02"):
    return [
        f"{at(seconds, host)} train[881]: [Rank 1] Watchdog caught collective operation timeout: "
        f"WorkNCCL(SeqNum=7, OpType=ALLREDUCE, Timeout(ms)={limit_s}000) ran for {limit_s}017 "
        "milliseconds before timing out."
    ]


def job_end(seconds, status):
    return [f"{at(seconds, 'ctl')} slurmctld[22]: _job_complete: JobId=7 WEXITSTATUS {status}"]


def printed(seconds, text):
    return [f"{at(seconds, 'gpu-a02')} train[881]: gpu-a02:881:881 [0] NCCL INFO {text}"]
