"""Pairs downs with ups. An outage runs from the first report of a down to the first of an up.

A down with no up is a hard failure only if the record would have shown the up.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import inf
from operator import attrgetter, gt, lt

from testbed.fabric.spellings import port_key
from testbed.faults.traces.events import BY_COMMAND, DUPLICATE_WINDOW_NS, StateChange
from testbed.faults.traces.names import device_keys, is_junos_port
from testbed.faults.traces.record import Outage, RecordBuilder, make_outage, scope_of

DUPLICATE = "another report of the same change"
NO_DOWN = "an up with no down before it"
ALREADY_DOWN = "the port was already down, and was shut"

_DOWNS_WITHOUT_UPS = 5
"""If a message reports this many separate downs, and never an up, the ups were filtered out."""
_STATE_AND_FORMAT = attrgetter("state", "format_id")
_PLAIN = Outage("", "", 0, 0, 0)[Outage._fields.index("scope") : Outage._fields.index("bus")]

_Port = list[StateChange]
"""One port's reports, in order of time."""


def pair_changes(reports: Iterable[StateChange], builder: RecordBuilder) -> None:
    """Add the outages in `reports` to the record. The file's order breaks ties in time."""
    nodes = [_by_port(of_node, builder) for of_node in _by_node(list(reports))]
    has_ups = [any(one.state == "up" for port in ports for one in port) for ports in nodes]
    lacking = _formats_without_ups(nodes, has_ups)
    for ports, logs_ups in zip(nodes, has_ups, strict=True):
        blind = not logs_ups and any(one.format_id in lacking for port in ports for one in port)
        for port in ports:
            if not _add_plain_flaps(port, builder):
                _pair_port(port, builder, ups_unlogged=blind)


def _by_node(reports: list[StateChange]) -> Iterable[list[StateChange]]:
    keys = device_keys(set(map(attrgetter("node"), reports)))
    by_node: dict[str, list[StateChange]] = defaultdict(list)
    for report in reports:
        by_node[keys[report.node]].append(report)
    return by_node.values()


def _by_port(of_node: list[StateChange], builder: RecordBuilder) -> list[_Port]:
    times_ns = [report.t_ns for report in of_node]
    if sum(map(gt, times_ns, times_ns[1:])) > sum(map(lt, times_ns, times_ns[1:])):
        of_node.reverse()  # some switches list their buffer newest first
    of_node.sort(key=attrgetter("t_ns"))
    builder.times_ns += (of_node[0].t_ns, of_node[-1].t_ns)
    by_port: dict[str, _Port] = defaultdict(list)
    for report in of_node:
        by_port[port_key(report.port or "")].append(report)
    return list(by_port.values())


def _formats_without_ups(nodes: Sequence[list[_Port]], has_ups: Sequence[bool]) -> set[int]:
    """The messages whose ups the record leaves out, judged by the nodes that log no up at all."""
    if all(has_ups):
        return set()
    lacking, answered = set[int](), set[int]()
    onsets_ns: dict[int, list[int]] = defaultdict(list)
    for ports, logs_ups in zip(nodes, has_ups, strict=True):
        for port in ports:
            if logs_ups:
                answered.update(map(attrgetter("format_id"), port))
                continue
            first = port[0]
            if is_junos_port(first.port) or any(_repeats(first, it) for it in port):
                lacking.add(first.format_id)
            onsets_ns[first.format_id].append(first.t_ns)
    for format_id in onsets_ns.keys() - answered:
        gaps_ns = (b - a for a, b in pairwise(sorted(onsets_ns[format_id])))
        if 1 + sum(gap_ns > DUPLICATE_WINDOW_NS for gap_ns in gaps_ns) >= _DOWNS_WITHOUT_UPS:
            lacking.add(format_id)
    return lacking


def _repeats(down: StateChange, report: StateChange) -> bool:
    """Whether a port goes down again in the same words, and so must have been up in between.

    With another cause, a switch only says why a port is still down.
    """
    return (
        report.t_ns - down.t_ns > DUPLICATE_WINDOW_NS
        and (report.state == down.state == "down" or report.cause == BY_COMMAND)
        and (report.format_id, report.cause) == (down.format_id, down.cause)
    )


def _add_plain_flaps(reports: _Port, builder: RecordBuilder) -> bool:
    """Add a port's flaps at once if one message's downs and ups take turns, as most ports' do."""
    downs, ups = reports[::2], reports[1::2]
    if len(downs) != len(ups) or not reports[0].port:
        return False
    for side, state in ((downs, "down"), (ups, "up")):
        if set(map(_STATE_AND_FORMAT, side)) != {(state, side[0].format_id)}:
            return False
    builder.faults += [
        make_outage((node, port, t_ns, up[0] - t_ns, line, cause, category, *_PLAIN, bus, None))
        for (t_ns, line, node, port, _, cause, _, category, bus), up in zip(downs, ups, strict=True)
    ]
    return True


def _pair_port(reports: _Port, builder: RecordBuilder, *, ups_unlogged: bool) -> None:
    down: StateChange | None = None
    changes: list[tuple[float, set[int]]] = [(-inf, set()), (-inf, set())]
    """The last change to down, and to up: its time, and the formats that reported it."""
    first = reports[0]
    """The report that opened `down`, before other layers added to it."""
    for report in _fix_swapped(reports):
        is_up = report.state == "up"
        changed_ns, formats = changes[is_up]
        recent = report.t_ns - changed_ns <= DUPLICATE_WINDOW_NS
        if down and not is_up and not recent:
            after_shut = ups_unlogged and "admin" in (down.state, report.state)
            if after_shut or _repeats(first, report):
                _add_outage(down, None, builder, up_unlogged=True)
                down = None
        is_duplicate = recent and report.format_id not in formats
        if is_up == (down is not None) and not is_duplicate:
            changes[is_up] = report.t_ns, {report.format_id}
            if down:
                _add_outage(down, report.t_ns - down.t_ns, builder)
            down, first = None if is_up else report, report
            continue
        if down and not is_up and recent:
            state = report.state if report.state == "admin" else down.state
            cause, bus = down.cause or report.cause, down.bus or report.bus
            if (state, cause, bus) != (down.state, down.cause, down.bus):
                down = down._replace(state=state, cause=cause, bus=bus)
            first = report if state == report.state == "admin" else first
        if recent or (changed_ns > -inf and report.format_id not in formats):
            builder.skip(report.line, DUPLICATE)
        elif down and "admin" in (down.state, report.state):
            builder.skip(report.line, ALREADY_DOWN)
        elif down:
            builder.skip(report.line, "the port was already down, for another cause")
        else:
            builder.skip(report.line, NO_DOWN)
        formats.add(report.format_id)
    if down:
        _add_outage(down, None, builder, up_unlogged=ups_unlogged)


def _fix_swapped(reports: _Port) -> _Port:
    """Put a down before an up with the same time, if they were swapped in transit."""
    for index, (one, other) in enumerate(pairwise(reports)):
        if one.t_ns == other.t_ns and (reports[index].state, other.state) == ("up", "down"):
            before = reports[index - 1].state if index else None
            after = reports[index + 2].state if index + 2 < len(reports) else None
            if before in ("up", None) and after != "up" and (before or after):
                reports[index : index + 2] = other, reports[index]
    return reports


def _add_outage(
    down: StateChange, duration_ns: int | None, builder: RecordBuilder, *, up_unlogged: bool = False
) -> None:
    t_ns, line, node, port, state, cause, _, category, bus = down
    where_and_when = node, port, t_ns, duration_ns, line, cause, category, scope_of(node, port)
    outage = Outage(*where_and_when, up_unlogged=up_unlogged, bus=bus)
    (builder.admin_downs if state == "admin" else builder.faults).append(outage)
