"""Pairs downs with ups. An outage runs from the first report of a down to the first of an up."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf
from operator import attrgetter, gt, lt

from testbed.fabric.spellings import port_key
from testbed.faults.traces.events import DUPLICATE_WINDOW_NS, StateChange
from testbed.faults.traces.record import Outage, RecordBuilder, scope_of

DUPLICATE = "another report of the same change"
NO_DOWN = "an up with no down before it"


def pair_changes(reports: Iterable[StateChange], builder: RecordBuilder) -> None:
    """Add the outages in `reports` to the record. The file's order breaks ties in time."""
    by_node: dict[str, list[StateChange]] = defaultdict(list)
    for report in reports:
        by_node[report.node.casefold()].append(report)
    for of_node in by_node.values():
        times_ns = [report.t_ns for report in of_node]
        if sum(map(gt, times_ns, times_ns[1:])) > sum(map(lt, times_ns, times_ns[1:])):
            of_node.reverse()  # some switches list their buffer newest first
        of_node.sort(key=attrgetter("t_ns"))
        builder.times_ns += (of_node[0].t_ns, of_node[-1].t_ns)
        by_port: dict[str, list[StateChange]] = defaultdict(list)
        for report in of_node:
            by_port[port_key(report.port or "")].append(report)
        for of_port in by_port.values():
            _pair_port(of_port, builder)


def _pair_port(reports: list[StateChange], builder: RecordBuilder) -> None:
    down: StateChange | None = None
    changes: list[tuple[float, set[int]]] = [(-inf, set()), (-inf, set())]
    """The last change to down, and to up: its time, and the formats that reported it."""
    for report in _fix_swapped(reports):
        is_up = report.state == "up"
        changed_ns, formats = changes[is_up]
        recent = report.t_ns - changed_ns <= DUPLICATE_WINDOW_NS
        is_duplicate = recent and report.format_id not in formats
        if is_up == (down is not None) and not is_duplicate:
            changes[is_up] = report.t_ns, {report.format_id}
            if down:
                _add_outage(down, report.t_ns - down.t_ns, builder)
            down = None if is_up else report
            continue
        if down and not is_up and recent:
            state = report.state if report.state == "admin" else down.state
            down = down._replace(state=state, cause=down.cause or report.cause)
        if recent or (changed_ns > -inf and report.format_id not in formats):
            builder.skip(report.line, DUPLICATE)
        elif down and "admin" in (down.state, report.state):
            builder.skip(report.line, "the port was already down, and was shut")
        elif down:
            builder.skip(report.line, "the port was already down, so an up may be missing")
        else:
            builder.skip(report.line, NO_DOWN)
        formats.add(report.format_id)
    if down:
        _add_outage(down, None, builder)


def _fix_swapped(reports: list[StateChange]) -> list[StateChange]:
    """Put a down before an up with the same time, if they were swapped in transit."""
    for index in range(len(reports) - 1):
        one, other = reports[index], reports[index + 1]
        if one.t_ns == other.t_ns and (one.state, other.state) == ("up", "down"):
            before = reports[index - 1].state if index else None
            after = reports[index + 2].state if index + 2 < len(reports) else None
            if before in ("up", None) and after != "up" and (before or after):
                reports[index : index + 2] = other, one
    return reports


def _add_outage(down: StateChange, duration_ns: int | None, builder: RecordBuilder) -> None:
    t_ns, line, node, port, _, cause, _, category, _ = down
    outage = Outage(node, port, t_ns, duration_ns, line, cause, category, scope_of(node, port))
    (builder.admin_downs if down.state == "admin" else builder.faults).append(outage)
