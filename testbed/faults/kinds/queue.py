"""The fault kind `queue`."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import model_validator

from testbed.errors import FieldError
from testbed.fabric.physical import Queueing, check_depth
from testbed.faults.actions import SetQueue
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, DirectedFault
from testbed.faults.targets import named_port
from testbed.faults.traits import Traits
from testbed.spec.physical import EcnThreshold, QueueDepth


class Queue(DirectedFault):
    """A port's queue has the wrong depth or ECN threshold.

    Give `depth`, `ecn` or both. They replace the topology's `queue` and `ecn`, upward or downward.
    Among several such faults on one port, the lowest depth and the lowest threshold hold. The
    link's class is `degraded`.
    """

    kind: Literal["queue"] = "queue"
    depth: QueueDepth | None = None
    """The bytes that the port holds for sending: at least one full frame."""
    ecn: EcnThreshold | None = None
    """A frame is marked if it leaves more than this behind it in the queue: 1KiB to 8MiB, or
    `off`. A threshold at or over the depth marks nothing. Marking needs root."""

    family = Family.CONGESTION
    example = '{kind: queue, at: 1s, link: "h1:rail0", direction: rx, depth: 27KiB}'
    traits = Traits(trouble="congestion", seen_by=("queues", "one-way delay"), congests=True)

    def expand(self, context: Context) -> Iterator[Fault]:
        named_port(self.link, context.fabric, "link")
        check_depth(self.depth, context.fabric, "depth")
        action = SetQueue(Queueing(self.depth, self.ecn))
        fault = Fault(self.kind, self.link, self.direction, action=action)
        return self.at_each_onset(fault, context)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.depth is None and self.ecn is None:
            raise FieldError("give depth, ecn or both")
        return self
