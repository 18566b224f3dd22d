"""Works out whether a trial needs ECN marking, which only root can set up."""

from collections.abc import Iterable

from testbed.fabric.graph import Fabric
from testbed.faults.actions import SetQueue
from testbed.faults.fault import Fault


def needs_marking(fabric: Fabric, faults: Iterable[Fault]) -> bool:
    """Whether the topology or any of the faults gives a queue an ECN threshold."""
    changed = [fault.action.queueing for fault in faults if isinstance(fault.action, SetQueue)]
    return any(queue.marks for queue in (*fabric.physical.queues.values(), *changed))
