"""Turns a record into faults on a fabric. Each fault is played, or left out with a reason."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from random import Random as Stream
from statistics import median_low

from testbed.errors import FieldError, printable, quote
from testbed.fabric.graph import Fabric, Port
from testbed.faults.fault import Fault
from testbed.faults.kinds.replay import Replay
from testbed.faults.traces import pacing
from testbed.faults.traces.lengths import allowances, when_dead
from testbed.faults.traces.link_ends import one_fault_each
from testbed.faults.traces.mapping import (
    Location,
    NameResolver,
    Target,
    check_names,
    location_of,
    map_by_seed,
)
from testbed.faults.traces.merged_record import MergedRecord
from testbed.faults.traces.places import nodes_of
from testbed.faults.traces.read import read_record
from testbed.faults.traces.record import FaultRecord, Outage, in_order
from testbed.spec.units import MS, TIME

_MAX_LOCATIONS_LISTED = 3
_UNNAMED = "on ports that the cabling does not name (see names)"

_Placed = tuple[Outage, Target]


@dataclass
class ReplayPlan:
    played: list[tuple[Outage, Fault]] = field(default_factory=list)
    left_out: dict[str, list[Outage]] = field(default_factory=lambda: defaultdict(list))
    """The outages that are not played, grouped by reason."""
    changes: list[str] = field(default_factory=list)
    """Sentences that say how the replay differs from the record."""

    def notes(self) -> Iterator[str]:
        yield from self.changes
        for reason, outages in self.left_out.items():
            locations = list(dict.fromkeys(outage.location for outage in outages))
            listed = ", ".join(locations[:_MAX_LOCATIONS_LISTED]) + ", ..." * (
                len(locations) > _MAX_LOCATIONS_LISTED
            )
            yield printable(f"left out {len(outages):,} {reason}: {listed}")


def replay(source: Replay, fabric: Fabric, seed: int, until_ns: int) -> ReplayPlan:
    whole = _read(source)
    if source.names:
        check_names(source.names, _locations(whole))
    resolver = NameResolver(fabric, source.names, nodes_of(whole))
    named = bool(source.names) or any(map(resolver.knows, nodes_of(whole)))
    by_name = source.map == "name" or (source.map == "auto" and named)
    every = one_fault_each(whole, fabric if by_name else None, source.names)
    merged = every.select(source.since, source.until, source.causes)
    if not merged.record.faults:
        among = " among those selected" if every.record.faults else ""
        hint = "`testbed trace show` says what it has"
        raise FieldError(f"{quote(Path(source.file).name)} has no fault{among}; {hint}", "file")
    replay_plan = ReplayPlan(changes=list(merged.guesses()))
    reports = {report.line: report for report in whole.faults}
    for shut in merged.record.admin_downs:
        replay_plan.left_out["shut on purpose"].append(shut)
        replay_plan.left_out["shut on purpose"] += filter(None, map(reports.get, shut.also_on))
    stream = Stream(f"{seed}/replay")
    if by_name:
        placed = _place_by_name(merged, reports, resolver, stream, replay_plan)
    else:
        placed = _place_by_seed(merged.record, source, resolver, fabric, stream, replay_plan)
    _play(placed, source, until_ns, replay_plan)
    for fault in merged.record.faults:
        for report in filter(None, map(reports.get, fault.also_on)):
            same = report.node == fault.node
            why = "under another name" if same else "by the link's other end"
            replay_plan.left_out[f"already reported {why}"].append(report)
    return replay_plan


def _read(source: Replay) -> FaultRecord:
    path = Path(source.file)
    try:
        status = path.stat()
    except (OSError, ValueError):
        raise FieldError(f"there is no file {quote(path)}", "file") from None
    return _read_cached(path, source.year, source.zone, (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=8)  # every seed asks again
def _read_cached(path: Path, year: int | None, zone: str | None, _version: object) -> FaultRecord:
    return read_record(path, year=year, zone=zone)


def _locations(record: FaultRecord) -> set[Location]:
    sessions = ((one.node, one.port or one.peer, "link") for one in record.sessions)
    return {*map(location_of, record.faults), *sessions}


def _place_by_name(
    merged: MergedRecord,
    reports: Mapping[int, Outage],
    resolver: NameResolver,
    stream: Stream,
    replay_plan: ReplayPlan,
) -> list[_Placed]:
    """Put each fault on the port that first reported it, of those that the fabric has."""
    faults = merged.record.faults
    find = cache(lambda location: resolver.find(location, stream.random()))
    placed = []
    for fault in faults:
        ends = filter(None, map(reports.get, (fault.line, *fault.also_on)))
        targets = (find(location_of(end)) for end in in_order(ends))
        if target := next(filter(None, targets), None) or resolver.port_of(fault):
            placed.append((fault, target))
        elif network := merged.other_networks.get(fault.line):
            replay_plan.left_out[f"on the {network} network"].append(fault)
        elif fault.port and resolver.has_unnamed_ports(fault.node):
            replay_plan.left_out[_UNNAMED].append(fault)
        else:
            replay_plan.left_out["with no place in the fabric"].append(fault)
    if not placed:
        problem = f"the fabric has none of its ports, such as {quote(faults[0].location)}"
        if unnamed := replay_plan.left_out.get(_UNNAMED):
            node, port = quote(unnamed[0].node), quote(unnamed[0].port)
            problem = f"the cabling does not name the ports of {node}, so {port} could be any"
        raise FieldError(f"{problem}; give names, or set map: seeded", "file")
    if drawn := sum(not (it.port or "--" in it.node) and it.scope == "link" for it, _ in placed):
        replay_plan.changes.append(f"{drawn:,} name no port, so the seed picks one of the node's")
    return placed


def _place_by_seed(
    record: FaultRecord,
    source: Replay,
    resolver: NameResolver,
    fabric: Fabric,
    stream: Stream,
    replay_plan: ReplayPlan,
) -> list[_Placed]:
    if source.map == "auto":
        replay_plan.changes.append(
            "the fabric has none of its nodes, so the seed places its faults"
        )
    locations = list(dict.fromkeys(map(location_of, record.faults)))
    given = {where: target for where in locations if (target := resolver.given(*where[:2]))}
    drawn = map_by_seed(
        [location for location in locations if location not in given], source.links, fabric, stream
    )
    if (count := len(set(drawn.values()))) < len(drawn):
        replay_plan.changes.append(f"its {len(drawn):,} ports or nodes share {count:,} here")
    targets = drawn | given
    return [(fault, targets[location_of(fault)]) for fault in record.faults]


def _play(placed: list[_Placed], source: Replay, until_ns: int, replay_plan: ReplayPlan) -> None:
    timed_ns = [it.duration_ns for it, _ in placed if it.duration_ns and it.scope == "link"]
    unknown_ns = source.unknown or (median_low(timed_ns) if timed_ns else source.instant)
    placed.sort(key=lambda one: when_dead(one[0], source.detection)[0])
    spans = _spans(placed, source, unknown_ns)
    room_ns = until_ns - source.at
    gap_ns = source.gap or pacing.best_gap(spans, room_ns)
    onsets_ns = pacing.onsets(spans, gap_ns, room_ns)
    for (outage, target), at_ns, (_, duration_ns) in zip(placed, onsets_ns, spans, strict=False):
        name = target if isinstance(target, str) else f"{target.node}:{target.name}"
        kind, whole_node = "fail" if duration_ns is None else "flap", isinstance(target, str)
        mode = source.mode if outage.seen_by == "carrier" else "silent"
        fault = Fault(kind, name, mode, source.at + at_ns, duration_ns, whole_node)
        replay_plan.played.append((outage, fault))
    if late := [outage for outage, _ in placed[len(onsets_ns) :]]:
        replay_plan.left_out["past the trial's end (see duration, since and longest)"] += late
    shifts_ns = {span[0] - at_ns for span, at_ns in zip(spans, onsets_ns, strict=False)}
    if gap_ns and len(shifts_ns) > 1:
        replay_plan.changes.append(f"quiet gaps are shortened to {TIME.show(gap_ns)}")
    replay_plan.changes += _describe_lengths(replay_plan.played, source, unknown_ns)


def _spans(placed: Sequence[_Placed], source: Replay, unknown_ns: int) -> list[pacing.Span]:
    """Each fault's onset, and how long to play it for, which is None if it never ends."""
    spans: list[pacing.Span] = []
    next_ns: dict[object, int] = {}
    for outage, target in reversed(placed):
        start_ns, length_ns = when_dead(outage, source.detection, source.recovery)
        link = target.link if isinstance(target, Port) else target
        if outage.up_unlogged:
            length_ns = unknown_ns + outage.start_ns - start_ns
            if link in next_ns:  # the link was up before it next went down
                length_ns = min(length_ns, (next_ns[link] - start_ns) * 9 // 10)
        if length_ns is not None:
            length_ns = max(MS, length_ns or source.instant)
            length_ns = min(length_ns, source.longest or length_ns)
        spans.append((start_ns, length_ns))
        next_ns[link] = start_ns
    return spans[::-1]


def _describe_lengths(
    played: Sequence[tuple[Outage, Fault]], source: Replay, unknown_ns: int
) -> Iterator[str]:
    lengths_ns = [
        (when_dead(outage, source.detection, source.recovery)[1] or 0, fault.duration_ns or 0)
        for outage, fault in played
        if outage.duration_ns is not None
    ]
    if cut := [ours for theirs, ours in lengths_ns if ours < theirs]:
        yield f"{len(cut):,} cut short, to {TIME.show(cut[0])}"
    if lengthened := [ours for theirs, ours in lengths_ns if ours > theirs]:
        yield f"{len(lengthened):,} too brief to time, and given {TIME.show(max(lengthened))}"
    outages = [outage for outage, _ in played]
    if unknown := sum(outage.up_unlogged for outage in outages):
        given_ns = min(unknown_ns, source.longest or unknown_ns)
        yield f"{unknown:,} of unknown length, and given {TIME.show(given_ns)} (see unknown)"
    if bounded := sum(it.seen_by == "carrier" != it.ended_by for it in outages):
        yield f"{bounded:,} with no up logged, and played until a session came back"
    if silent := [outage for outage in outages if outage.seen_by != "carrier"]:
        assumed = allowances(silent, source.detection, source.recovery)
        yield f"{len(silent):,} played as silent, as if {assumed} (see detection and recovery)"
