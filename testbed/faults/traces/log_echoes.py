"""Decides whether a line that seems to report a change only repeats one that was read.

When a port goes down, many daemons say so, each in its own words. Such a line is an echo, and is
harmless. Any other may be the only report of a fault, and so the record is refused.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from testbed.fabric.spellings import port_key
from testbed.faults.traces.events import SessionChange, StateChange
from testbed.faults.traces.systems.form import Suspect
from testbed.spec.units import S

ECHO = "in unknown words, and adds nothing to the changes that were read"
_ECHO_NS = 10 * S


class SuspectLine(NamedTuple):
    t_ns: int | None
    line: int
    node: str
    suspect: Suspect


def first_unexplained(
    lines: Sequence[SuspectLine], changes: Sequence[StateChange], sessions: Sequence[SessionChange]
) -> SuspectLine | None:
    """The first line that is no echo, unless all such lines are ups that could end no fault."""
    if not lines:
        return None
    times_ns = _times_by_place(changes, sessions)
    unexplained = [line for line in lines if not _is_echo(line, times_ns)]
    for _, _, node, suspect in unexplained:
        if not suspect.up or (node, _place(suspect), False) in times_ns:
            return unexplained[0]
    return None


_Times = dict[tuple[str, str, bool], list[int]]
"""The times of changes, by node, place and whether they are ups. "" is any node, or any port."""
_SESSIONS = "a session"


def _times_by_place(changes: Iterable[StateChange], sessions: Iterable[SessionChange]) -> _Times:
    times_ns: _Times = defaultdict(list)
    for change in changes:
        for node in (change.node, ""):
            for place in (port_key((change.port or "").lower()), ""):
                times_ns[node, place, change.state == "up"].append(change.t_ns)
    for session in sessions:
        for node in (session.node, ""):
            times_ns[node, _SESSIONS, session.up].append(session.t_ns)
    return {key: sorted(some_ns) for key, some_ns in times_ns.items()}


def _place(suspect: Suspect) -> str:
    if suspect.about == "session change":
        return _SESSIONS
    # A chip's or a driver's own number for a port cannot be matched with the port's name.
    port = (suspect.port or "").lower()
    return "" if port.isdigit() else port_key(port)


def _is_echo(line: SuspectLine, times_ns: _Times) -> bool:
    t_ns, _, node, suspect = line
    place = _place(suspect)
    if suspect.echo_of == "node":
        return (node, "", True) in times_ns or (node, "", False) in times_ns
    # When a port goes down, so do its sessions, though they may not be logged.
    places = (place, "") if place == _SESSIONS else (place,)
    candidates_ns = [times_ns.get((node, place, suspect.up), []) for place in places]
    if t_ns is None or suspect.echo_of == "port":
        return any(candidates_ns)
    return any(_has_near(some_ns, t_ns) for some_ns in candidates_ns)


def _has_near(times_ns: list[int], t_ns: int) -> bool:
    return bisect_left(times_ns, t_ns - _ECHO_NS) < bisect_right(times_ns, t_ns + _ECHO_NS)
