"""What packing netlink by hand saves over pyroute2, in building a lab and in timed work."""

from testbed.bench.harness import Figure
from testbed.bench.suite.demo import Findings
from testbed.fabric.generators import generate
from testbed.lab.client import open_lab
from testbed.spec.topology import Rail

_PROGRAM = "testbed.bench.suite.netlink_program"  # by name, since importing it imports pyroute2
_TIMEOUT_S = 600


def netlink(small: bool) -> Findings:
    """The median time of each task both ways, and pyroute2's over the hand-packed one."""
    topology = Rail(hosts=2, rails=2, spines=2) if small else Rail(hosts=8, rails=8, spines=4)
    fabric, builds, changes = generate(topology), 1 if small else 7, 2 if small else 30
    with open_lab(generate(Rail(hosts=2, rails=1, spines=0))) as sandbox:
        sandbox.launch("netlink", _PROGRAM, (fabric, builds, changes))
        medians_ms = sandbox.wait_ready("netlink", _TIMEOUT_S)
    for task, both in medians_ms.items():
        by_hand_ms, pyroute2_ms = map(float, both.split())
        yield f"{task}: {by_hand_ms:.3f} ms hand-packed, {pyroute2_ms:.3f} ms with pyroute2"
        yield Figure(f"{task}, pyroute2 over hand-packed", pyroute2_ms / by_hand_ms)
