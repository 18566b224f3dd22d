"""Reading logs: how long `testbed trace show` takes over a million lines of link events."""

import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from testbed.bench.harness import Figure
from testbed.bench.suite.demo import Findings
from testbed.errors import MachineError

_LINES = 1_000_000
_NODES, _PORTS = 2048, 32
_START = datetime(2025, 3, 1)
# A collector's log of seven systems. Each line is written with the words for a down, or for an up.
_SYSTEMS = (
    "{iso} leaf{node} NOTICE swss#orchagent: :- updatePortOperStatus: "
    "Port Ethernet{port} oper state set from {old} to {new}",
    "{iso} gpu{node} kernel: [{uptime:.6f}] mlx5_core 0000:{port:02x}:00.0 enp{port}s0np0: "
    "Link {new}",
    "{iso} spine{node} Ebra: %LINEPROTO-5-UPDOWN: Line protocol on Interface Ethernet{port}/1 "
    "(to leaf{node}), changed state to {new}",
    "{iso} qfx{node} mib2d[{node}]: SNMP_TRAP_LINK_{NEW}: ifIndex 5{port}, ifAdminStatus up(1), "
    "ifOperStatus {new}, ifName et-0/0/{port}",
    "{iso} sn{node} switchd[{node}]: sync_base.c:604 swp{port}: ifindex {port}, oper {new}",
    "{iso} n9k{node} : {time:%Y %b %d %X}.{ms:03} UTC: %ETHPORT-5-IF_{NEW}: "
    "Interface Ethernet1/{port} is {new}",
    "<165>1 {iso} tor{node} dn_alm 700 - - Node.1-Unit.1:PRI [event], Dell EMC (OS10) "
    "%IFM_OSTATE_{short}: Interface operational state is {new} :ethernet1/1/{port}",
)
_DOWN = {"old": "up", "new": "down", "NEW": "DOWN", "short": "DN"}
_UP = {"old": "down", "new": "up", "NEW": "UP", "short": "UP"}


def logs(small: bool) -> Findings:
    """The whole command's processor time, which other work on the machine changes little."""
    count = 2000 if small else _LINES
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "syslog")
        with path.open("w") as file:
            file.writelines(flapping_log(count))
        began_s = _children_cpu_s()
        shown = subprocess.check_output([sys.executable, "-m", "testbed", "trace", "show", path])
        took_s = _children_cpu_s() - began_s
    headline = shown.decode().partition("\n")[0]
    if not headline.startswith(f"{count // 2:,} faults"):
        raise MachineError(f"{count // 2:,} flaps were read as {headline}")
    yield f"{count:,} lines: {headline}"
    yield Figure(f"processor seconds for {count:,} link events", took_s, at_most=15)


def flapping_log(count: int) -> Iterator[str]:
    """Yield lines in which random ports flap, one at a time, so that each flap is one fault."""
    rng = random.Random(1)
    now_s = 0.0
    for _ in range(count // 2):
        node, port = rng.randrange(_NODES), rng.randrange(_PORTS) + 1
        for words, wait_s in ((_DOWN, rng.uniform(2.5, 8)), (_UP, rng.uniform(0.05, 3))):
            now_s += wait_s
            time = _START + timedelta(seconds=now_s)
            yield (
                _SYSTEMS[node % len(_SYSTEMS)].format(
                    iso=time.isoformat(timespec="microseconds") + "+00:00",
                    time=time,
                    ms=time.microsecond // 1000,
                    uptime=now_s + 100_000,
                    node=node,
                    port=port,
                    **words,
                )
                + "\n"
            )


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
