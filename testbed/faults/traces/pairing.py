"""Pairs downs with ups. An outage runs from the first report of a down to the first of an up."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf
from operator import attrgetter, gt, lt
from typing import NamedTuple

from testbed.faults.traces.messages import ECHO_NS, State
from testbed.faults.traces.names import port_key
from testbed.faults.traces.record import Draft, Outage, scope_of

DUPLICATE = "another report of the same change"
NO_DOWN = "an up with no down before it"


class Report(NamedTuple):
    t_ns: int
    line: int
    node: str
    port: str | None
    state: State
    cause: str = ""
    voice: int = 0
    category: str = ""


def pair(reports: Iterable[Report], draft: Draft) -> None:
    """`reports` are in the file's order, which settles only what their times leave open."""
    by_node: dict[str, list[Report]] = defaultdict(list)
    for report in reports:
        by_node[report.node.casefold()].append(report)
    for heard in by_node.values():
        times_ns = [report.t_ns for report in heard]
        if sum(map(gt, times_ns, times_ns[1:])) > sum(map(lt, times_ns, times_ns[1:])):
            heard.reverse()  # some switches list their buffer newest first
        heard.sort(key=attrgetter("t_ns"))
        draft.times_ns += (heard[0].t_ns, heard[-1].t_ns)
        by_port: dict[str, list[Report]] = defaultdict(list)
        for report in heard:
            by_port[port_key(report.port or "")].append(report)
        for of_port in by_port.values():
            _pair_port(of_port, draft)


def _pair_port(reports: list[Report], draft: Draft) -> None:
    down: Report | None = None
    changes: list[tuple[float, set[int]]] = [(-inf, set()), (-inf, set())]
    """The last change to down, and to up: its time, and the voices that have told of it."""
    for report in _untangled(reports):
        is_up = report.state == "up"
        changed_ns, voices = changes[is_up]
        recent = report.t_ns - changed_ns <= ECHO_NS
        is_echo = recent and report.voice not in voices
        if is_up == (down is not None) and not is_echo:
            changes[is_up] = report.t_ns, {report.voice}
            if down:
                _close(down, report.t_ns - down.t_ns, draft)
            down = None if is_up else report
            continue
        if down and not is_up and recent:
            state = report.state if report.state == "admin" else down.state
            down = down._replace(state=state, cause=down.cause or report.cause)
        if recent or (changed_ns > -inf and report.voice not in voices):
            draft.skip(report.line, DUPLICATE)
        elif down and "admin" in (down.state, report.state):
            draft.skip(report.line, "the port was already down, and was shut")
        elif down:
            draft.skip(report.line, "the port was already down, so an up may be missing")
        else:
            draft.skip(report.line, NO_DOWN)
        voices.add(report.voice)
    if down:
        _close(down, None, draft)


def _untangled(reports: list[Report]) -> list[Report]:
    """A down and its up that bear one time may have been swapped on their way to a collector."""
    for index in range(len(reports) - 1):
        one, other = reports[index], reports[index + 1]
        if one.t_ns == other.t_ns and (one.state, other.state) == ("up", "down"):
            before = reports[index - 1].state if index else None
            after = reports[index + 2].state if index + 2 < len(reports) else None
            if before in ("up", None) and after != "up" and (before or after):
                reports[index : index + 2] = other, one
    return reports


def _close(down: Report, duration_ns: int | None, draft: Draft) -> None:
    t_ns, line, node, port, _, cause, _, category = down
    outage = Outage(node, port, t_ns, duration_ns, line, cause, category, scope_of(node, port))
    (draft.admin_downs if down.state == "admin" else draft.faults).append(outage)
