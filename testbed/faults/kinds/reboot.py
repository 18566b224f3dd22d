"""The fault kind `reboot`."""

from collections.abc import Iterator
from typing import Literal

from testbed.faults.actions import DropFlows, Restart
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, Length, TimedFault
from testbed.faults.targets import check_switch
from testbed.faults.traits import Traits


class Reboot(TimedFault):
    """A switch loses its links for `duration`, and restarts.

    It comes back with no view and a fresh detector. It keeps only a count of its reboots, which
    makes its new reports the newest, and its neighbours answer them with all that they know.
    """

    kind: Literal["reboot"] = "reboot"
    node: str
    """The switch."""
    programming: Length | None = None
    """How long its ports are then up before it forwards anything. The results show that time as
    a `blackhole` fault of its own."""

    family = Family.OUTAGE
    example = "{kind: reboot, at: 1s, node: leaf0, duration: 1s, programming: 500ms}"
    traits = Traits(trouble="node-down", seen_by=())

    def expand(self, context: Context) -> Iterator[Fault]:
        check_switch(self.node, context.fabric, "node")
        untimed = Fault(self.kind, self.node, whole_node=True, action=Restart())
        for reboot in self.at_each_onset(untimed, context):
            yield reboot
            up_ns = reboot.at_ns + self.duration + reboot.training_ns(context.fabric)
            if self.programming and up_ns < context.duration_ns:
                times = (up_ns, self.programming)
                yield Fault(
                    "blackhole", self.node, "tx", *times, whole_node=True, action=DropFlows()
                )
