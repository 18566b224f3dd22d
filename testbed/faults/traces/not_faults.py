"""Sets apart downs that only other lines show to be no faults: at a start, or on an order."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import inf
from operator import attrgetter
from typing import NamedTuple, TypeVar

from testbed.fabric.spellings import port_key
from testbed.faults.traces.events import BY_COMMAND, DUPLICATE_WINDOW_NS, StateChange
from testbed.faults.traces.names import LOGICAL_PORT, is_bundle
from testbed.faults.traces.pairing import ALREADY_DOWN
from testbed.faults.traces.record import RecordBuilder
from testbed.spec.units import S

NOT_YET_UP = "a port that had not been up since its device or its driver started"
_BY_TIME_ALONE = "a down within 2s of a commit, or of the shut of a bundle or a range, is a shut"

BOOTING_NS = 60 * S
"""With only a line's time since boot to go by, ports are still coming up for this long."""
_STARTING_NS = 300 * S
"""A log that shows the start would show an up too, so it can be trusted for longer."""
_LATE_NS = 30 * S
"""A switch lists its ports' first states before it says that it has restarted."""
_STOPPING_NS = 120 * S
"""How long a device may take to stop its ports, once it is told to restart."""


class Start(NamedTuple):
    """A time in which a down is only a port's first state, unless the port has been up in it."""

    begins_ns: int
    ends_ns: int
    node: str
    port: str | None
    """None for all of the node's ports."""
    logged_ns: float = -inf
    """Until the start is logged, even a port that has been up is still settling."""

    @classmethod
    def logged(cls, t_ns: int, node: str, port: str | None) -> "Start":
        return cls(t_ns - (0 if port else _LATE_NS), t_ns + _STARTING_NS, node, port, t_ns)


class Order(NamedTuple):
    """A time in which a node's ports go down on purpose. A restart ends when a port is up."""

    begins_ns: int
    ends_ns: int
    node: str
    port: str
    """The port's key, or empty for all of the node's ports."""
    restart: bool

    @classmethod
    def logged(cls, t_ns: int, node: str, port: str | None = None, *, restart: bool) -> "Order":
        before_ns, after_ns = (0, _STOPPING_NS) if restart else (DUPLICATE_WINDOW_NS,) * 2
        return cls(t_ns - before_ns, t_ns + after_ns, node, port_key(port or ""), restart)


_Time = TypeVar("_Time", Start, Order)


def without_first_states(
    changes: list[StateChange], starts: Iterable[Start], builder: RecordBuilder
) -> list[StateChange]:
    """Drop the downs of ports that were never up."""
    by_place: dict[tuple[str, str | None], list[Start]] = defaultdict(list)
    for start in sorted(starts, key=attrgetter("begins_ns")):
        by_place[start.node, start.port].append(start)
    if not (nodes := {node for node, _ in by_place}):
        return changes
    last_up_ns: dict[tuple[str, str | None], int] = {}
    waiting, dropped = set[tuple[str, str | None]](), set[int]()
    for change in sorted((it for it in changes if it.node in nodes), key=attrgetter("t_ns")):
        t_ns, line, node, port, state = change[:5]
        if state == "up":
            last_up_ns[node, port] = t_ns
            waiting.discard((node, port))
            continue
        latest = (_latest(by_place.get((node, it), ()), t_ns) for it in (port, None))
        up_ns = last_up_ns.get((node, port))
        if (node, port) in waiting or any(
            start
            and t_ns < start.ends_ns
            and (up_ns is None or up_ns < start.begins_ns or t_ns < start.logged_ns)
            for start in latest
        ):
            waiting.add((node, port))
            dropped.add(line)
            builder.skip(line, NOT_YET_UP)
    return [change for change in changes if change.line not in dropped]


def _latest(times: Sequence[_Time], t_ns: int) -> _Time | None:
    at = bisect_right(times, t_ns, key=attrgetter("begins_ns"))
    return times[at - 1] if at else None


def without_late_commands(changes: list[StateChange], builder: RecordBuilder) -> list[StateChange]:
    """Drop a command to shut a port that was down, as from a script that answers a fault."""
    ports = {(it.node, it.port) for it in changes if it.cause == BY_COMMAND}
    if not ports:
        return changes
    states: dict[tuple[str, str | None], str] = {}
    late: set[int] = set()
    of_ports = (it for it in changes if (it.node, it.port) in ports)
    for change in sorted(of_ports, key=lambda it: (it.t_ns, it.cause != BY_COMMAND)):
        if change.cause == BY_COMMAND and states.get((change.node, change.port)) == "down":
            late.add(change.line)
            builder.skip(change.line, ALREADY_DOWN)
        else:
            states[change.node, change.port] = change.state
    return [change for change in changes if change.line not in late]


def with_shuts(
    changes: list[StateChange], orders: Iterable[Order], builder: RecordBuilder
) -> list[StateChange]:
    """Take the downs that came with an order for shuts. A bundle's shut is one, and is dropped."""
    by_place: dict[tuple[str, str], list[Order]] = defaultdict(list)
    if bundles := set(filter(is_bundle, {change.port or "" for change in changes})):
        shuts = [change for change in changes if change.port in bundles]
        changes = [change for change in changes if change.port not in bundles]
        orders = [*orders, *(Order.logged(it.t_ns, it.node, restart=False) for it in shuts)]
        for shut in shuts:
            builder.skip(shut.line, LOGICAL_PORT)
    for given in sorted(orders):
        by_place[given.node, given.port].append(given)
    if not (nodes := {node for node, _ in by_place}):
        return changes
    last_up_ns: dict[tuple[str, str | None], float] = defaultdict(lambda: -inf)
    ordered: set[int] = set()
    guessed = False
    for change in sorted((it for it in changes if it.node in nodes), key=attrgetter("t_ns")):
        t_ns, line, node, port, state = change[:5]
        if state == "up":
            last_up_ns[node, port] = t_ns
        elif state == "down":
            for key in (port_key(port or ""), ""):
                order = _latest(by_place.get((node, key), ()), t_ns)
                is_back = order and order.restart and last_up_ns[node, port] > order.begins_ns
                if order and t_ns <= order.ends_ns and not is_back:
                    ordered.add(line)
                    guessed |= not (order.port or order.restart)
                    break
    if guessed:
        builder.assumptions.append(_BY_TIME_ALONE)
    return [it._replace(state="admin") if it.line in ordered else it for it in changes]
