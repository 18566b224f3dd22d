"""Sets apart downs that only other lines show to be no faults: at a start, or a bundle's shut."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from testbed.faults.traces.events import DUPLICATE_WINDOW_NS, StateChange
from testbed.faults.traces.names import LOGICAL_PORT, is_bundle
from testbed.faults.traces.record import RecordBuilder
from testbed.spec.units import S

NOT_YET_UP = "a port that had not been up since its device or its driver started"

BOOTING_NS = 60 * S
"""With only a line's time since boot to go by, ports are still coming up for this long."""
_STARTING_NS = 300 * S
"""A log that shows the start would show an up too, so it can be trusted for longer."""
_LATE_NS = 30 * S
"""A switch lists its ports' first states before it says that it has restarted."""


class Start(NamedTuple):
    """A time in which a down is only a port's first state, unless the port has been up in it."""

    begins_ns: int
    ends_ns: int
    node: str
    port: str | None
    """None for all of the node's ports."""

    @classmethod
    def logged(cls, t_ns: int, node: str, port: str | None) -> "Start":
        return cls(t_ns - (0 if port else _LATE_NS), t_ns + _STARTING_NS, node, port)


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
            start and t_ns < start.ends_ns and (up_ns is None or up_ns < start.begins_ns)
            for start in latest
        ):
            waiting.add((node, port))
            dropped.add(line)
            builder.skip(line, NOT_YET_UP)
    return [change for change in changes if change.line not in dropped]


def _latest(starts: Sequence[Start], t_ns: int) -> Start | None:
    at = bisect_left(starts, t_ns + 1, key=attrgetter("begins_ns"))
    return starts[at - 1] if at else None


def with_members_shut(changes: list[StateChange], builder: RecordBuilder) -> list[StateChange]:
    """Drop the bundles' shuts, and take the ports that went down with one for its members."""
    if not (bundles := set(filter(is_bundle, {change.port or "" for change in changes}))):
        return changes
    shuts_ns: dict[str, list[int]] = defaultdict(list)
    for change in sorted((it for it in changes if it.port in bundles), key=attrgetter("t_ns")):
        shuts_ns[change.node].append(change.t_ns)
        builder.skip(change.line, LOGICAL_PORT)

    def is_member(down: StateChange) -> bool:
        times_ns = shuts_ns.get(down.node, [])
        at = bisect_left(times_ns, down.t_ns - DUPLICATE_WINDOW_NS)
        return at < len(times_ns) and times_ns[at] <= down.t_ns + DUPLICATE_WINDOW_NS

    return [
        change._replace(state="admin") if change.state == "down" and is_member(change) else change
        for change in changes
        if change.port not in bundles
    ]
