"""A mis-set queue: the link is whole, and its port holds or marks too much or too little."""

from collections.abc import Iterable
from dataclasses import dataclass

from testbed.errors import at_field
from testbed.fabric.graph import Fabric
from testbed.fabric.physical import Queueing, check_depth
from testbed.faults.fault import Action, Fault
from testbed.spec.congestion import Queue


@dataclass(frozen=True)
class Misset(Action):
    """The fault's mode is its direction."""

    effect = "degraded"
    queueing: Queueing


def misset(source: Queue, fabric: Fabric) -> Fault:
    """The fault that `source` repeats, without its times."""
    with at_field("link"):
        fabric.port(source.link)
    check_depth(source.depth, fabric, "depth")
    action = Misset(Queueing(source.depth, source.ecn))
    return Fault("queue", source.link, source.direction, action=action)


def overlay(standing: Queueing, faults: Iterable[Queueing]) -> Queueing:
    """A fault replaces the topology's setting. Of several, the lowest holds, and `off` last."""
    held = list(faults)
    depth = min((queue.depth for queue in held if queue.depth), default=standing.depth)
    otherwise = "off" if any(queue.ecn == "off" for queue in held) else standing.ecn
    thresholds = [queue.ecn for queue in held if isinstance(queue.ecn, int)]
    return Queueing(depth, min(thresholds) if thresholds else otherwise)


def needs_marking(fabric: Fabric, faults: Iterable[Fault]) -> bool:
    misset = [fault.action.queueing for fault in faults if isinstance(fault.action, Misset)]
    return any(queue.marks for queue in (*fabric.physical.queues.values(), *misset))
