"""Makes one change of the several lines in which a system reports that a session changed.

FRR says "BGP Notification send", and only the notification says that the hold timer expired. Junos
gives a BFD session's reason in one line, and its port in the next.
"""

from collections import defaultdict
from collections.abc import Iterable

from testbed.faults.traces.events import DUPLICATE_WINDOW_NS, SessionChange
from testbed.faults.traces.record import RecordBuilder
from testbed.faults.traces.systems.form import HANDSHAKE

_REPEAT = "another report of the same session change"
_TIMERS = ("timeout", "bfd")
_VAGUE = ("other", "peer")


def add_sessions(reports: Iterable[tuple[SessionChange, bool]], builder: RecordBuilder) -> None:
    """Add the changes to the record. Each report comes with whether it is only a notification."""
    by_peer = defaultdict(list)
    for report in sorted(reports, key=lambda report: report[0][:2]):
        by_peer[report[0].node, report[0].protocol, report[0].peer].append(report)
    for of_peer in by_peer.values():
        _add_peer(of_peer, builder)


def _add_peer(reports: list[tuple[SessionChange, bool]], builder: RecordBuilder) -> None:
    changes: list[SessionChange] = []
    unconfirmed: set[int] = set()
    last_on: dict[str | None, int] = {}  # one link-local address may be a peer on many ports
    for report, is_notification in reports:
        at = last_on.get(report.port, last_on.get(None)) if report.port else len(changes) - 1
        last = changes[at] if changes and at is not None else None
        if last and at is not None and _is_repeat(last, report):
            changes[at] = _merge(last, report)
            builder.skip(report.line, _REPEAT)
            if not is_notification:
                unconfirmed.discard(at)
        else:
            at = len(changes)
            changes.append(report)
            # Notifications also end attempts to connect. One for a timer needs no second line,
            # unless the session is known to be down.
            if is_notification and (report.reason not in _TIMERS or (last and not last.up)):
                unconfirmed.add(at)
        last_on[report.port] = at
    for at, change in enumerate(changes):
        if at in unconfirmed:
            builder.skip(change.line, HANDSHAKE)
        else:
            builder.sessions.append(change)


def _is_repeat(last: SessionChange, report: SessionChange) -> bool:
    same_port = last.port == report.port or not (last.port and report.port)
    return same_port and last.up == report.up and report.t_ns - last.t_ns <= DUPLICATE_WINDOW_NS


def _merge(first: SessionChange, second: SessionChange) -> SessionChange:
    """The first report, with whatever the second adds. The more exact reason is kept."""
    why = min(
        first, second, key=lambda it: (it.reason in _VAGUE, it.reason == "other", not it.detail)
    )
    return first._replace(
        reason=why.reason,
        detail=why.detail,
        port=first.port or second.port,
        peer_node=first.peer_node or second.peer_node,
        multihop=first.multihop or second.multihop,
    )
