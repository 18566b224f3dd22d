"""A mis-set queue: the link is whole, and its port holds or marks too much or too little."""

from collections.abc import Iterable

from testbed.errors import at_field
from testbed.fabric.graph import Fabric
from testbed.fabric.physical import Queueing, check_depth
from testbed.faults.actions import SetQueue
from testbed.faults.fault import Fault
from testbed.spec.congestion import Queue


def misset(source: Queue, fabric: Fabric) -> Fault:
    """The fault that `source` repeats, without its times."""
    with at_field("link"):
        fabric.port(source.link)
    check_depth(source.depth, fabric, "depth")
    action = SetQueue(Queueing(source.depth, source.ecn))
    return Fault("queue", source.link, source.direction, action=action)


def needs_marking(fabric: Fabric, faults: Iterable[Fault]) -> bool:
    misset = [fault.action.queueing for fault in faults if isinstance(fault.action, SetQueue)]
    return any(queue.marks for queue in (*fabric.physical.queues.values(), *misset))
