"""The fault kind `pause`."""

from collections.abc import Iterator
from typing import Literal

from testbed.faults import actions
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, TimedFault
from testbed.faults.targets import check_node
from testbed.faults.traits import Traits
from testbed.spec.fault_terms import PauseScope


class Pause(TimedFault):
    """A node's software stops for a while, and the node goes on forwarding."""

    kind: Literal["pause"] = "pause"
    node: str
    """The host or switch."""
    scope: PauseScope = "software"
    """`software`: its processes stop. `node`: its kernel detector and reflector stop too."""

    family = Family.STRESS
    example = "{kind: pause, at: 1s, node: h0, duration: 300ms}"
    traits = Traits(trouble="node-down", seen_by=("silence",), stops_node=True)

    def expand(self, context: Context) -> Iterator[Fault]:
        check_node(self.node, context.fabric, "node")
        action = actions.Pause(kernel_too=self.scope == "node")
        fault = Fault(self.kind, self.node, self.scope, whole_node=True, action=action, group=())
        return self.at_each_onset(fault, context)
