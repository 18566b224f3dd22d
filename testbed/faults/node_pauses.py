"""The pauses that a campaign's `own_timers` give each node.

They are ordinary `pause` faults, so every detector meets the same ones, and the journal has them.
"""

import math
from collections.abc import Iterator

from testbed.faults import actions
from testbed.faults.fault import Fault
from testbed.faults.kind import Context
from testbed.spec.own_timers import OwnTimers
from testbed.spec.units import US

_SHORTEST_NS = 200 * US  # a live lab cannot stop and resume a node much faster


def node_pauses(timers: OwnTimers, context: Context) -> Iterator[Fault]:
    """Each node's pauses are a Poisson process, with log-uniform lengths."""
    action = actions.Pause(kernel_too=True)
    for node in context.fabric.nodes if timers.pause else ():
        draw, resumed_ns = context.random_stream("pauses", node).random, 0
        while (at_ns := resumed_ns + _gap_ns(timers, draw())) < context.duration_ns:
            length_ns = _whole_us(_SHORTEST_NS * (timers.pause / _SHORTEST_NS) ** draw())
            yield Fault(
                "pause", node, "node", at_ns, length_ns, whole_node=True, action=action, group=()
            )
            resumed_ns = at_ns + length_ns


def _gap_ns(timers: OwnTimers, draw: float) -> int:
    return _whole_us(-math.log(1 - draw) * timers.every)


def _whole_us(time_ns: float) -> int:
    return math.ceil(time_ns / US) * US
