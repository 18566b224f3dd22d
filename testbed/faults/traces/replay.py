"""Turns a record into faults on a fabric. Each fault is played, or left out with a reason."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from random import Random as Stream

from testbed.errors import FieldError, printable, quote
from testbed.fabric.graph import Fabric, Port
from testbed.faults.fault import Fault
from testbed.faults.kinds.replay import Replay
from testbed.faults.traces import pacing
from testbed.faults.traces.events import DUPLICATE_WINDOW_NS
from testbed.faults.traces.mapping import (
    Location,
    NameResolver,
    Target,
    check_names,
    location_of,
    map_by_seed,
)
from testbed.faults.traces.read import read_record
from testbed.faults.traces.record import FaultRecord, Outage
from testbed.faults.traces.window import select
from testbed.spec.units import MS, TIME

_MAX_LOCATIONS_LISTED = 3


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
    record = select(whole, source.since, source.until, source.causes)
    if not record.faults:
        among = " among those selected" if whole.faults else ""
        hint = "`testbed trace show` says what it has"
        raise FieldError(f"{quote(Path(source.file).name)} has no fault{among}; {hint}", "file")
    check_names(source.names, dict.fromkeys(map(location_of, whole.faults)) if source.names else ())
    replay_plan = ReplayPlan()
    if record.admin_downs:
        replay_plan.left_out["shut on purpose"] += record.admin_downs
    resolver = NameResolver(fabric, source.names)
    targets = _targets(record, source, resolver, fabric, Stream(f"{seed}/replay"), replay_plan)
    faults = _drop_admin_downs(record, targets, resolver, fabric, replay_plan)
    faults = _merge_link_ends(faults, targets, fabric, replay_plan)
    spans = [(fault.start_ns, _played_duration_ns(fault, source)) for fault in faults]
    room_ns = until_ns - source.at
    gap_ns = source.gap or pacing.best_gap(spans, room_ns)
    onsets_ns = pacing.onsets(spans, gap_ns, room_ns)
    for outage, at_ns, (_, duration_ns) in zip(faults, onsets_ns, spans, strict=False):
        target = targets[location_of(outage)]
        name = target if isinstance(target, str) else f"{target.node}:{target.name}"
        kind, whole_node = "fail" if duration_ns is None else "flap", isinstance(target, str)
        fault = Fault(kind, name, source.mode, source.at + at_ns, duration_ns, whole_node)
        replay_plan.played.append((outage, fault))
    if late := faults[len(onsets_ns) :]:
        replay_plan.left_out["past the trial's end (see duration, since and longest)"] += late
    replay_plan.changes += _describe_changes(replay_plan.played, gap_ns)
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


def _targets(
    record: FaultRecord,
    source: Replay,
    resolver: NameResolver,
    fabric: Fabric,
    stream: Stream,
    replay_plan: ReplayPlan,
) -> dict[Location, Target]:
    """Map each location in the record to a port or node of the fabric, by name or by seed."""
    locations = list(dict.fromkeys(map(location_of, record.faults)))
    named = source.names or any(resolver.knows(node) for node, _, _ in locations)
    if source.map == "name" or (source.map == "auto" and named):
        found = {location: resolver.find(location, stream.random()) for location in locations}
        if not any(found.values()):
            example, hint = quote(record.faults[0].location), "give names, or set map: seeded"
            raise FieldError(f"the fabric has none of its ports, such as {example}; {hint}", "file")
        if fabric.invented_ports:
            replay_plan.changes.append(
                "the cabling file left ports unnamed, so names may not match it"
            )
        return {location: target for location, target in found.items() if target}
    if source.map == "auto":
        replay_plan.changes.append(
            "the fabric has none of its nodes, so the seed places its faults"
        )
    given = {location: target for location in locations if (target := resolver.given(location))}
    drawn = map_by_seed(
        [location for location in locations if location not in given], source.links, fabric, stream
    )
    if (targets := len(set(drawn.values()))) < len(drawn):
        replay_plan.changes.append(f"its {len(drawn):,} ports or nodes share {targets:,} here")
    return drawn | given


def _drop_admin_downs(
    record: FaultRecord,
    targets: Mapping[Location, Target],
    resolver: NameResolver,
    fabric: Fabric,
    replay_plan: ReplayPlan,
) -> list[Outage]:
    """Drop the faults that a port reported because its far end was shut on purpose."""
    shut_ns: dict[Target | None, list[int]] = defaultdict(list)
    for shut in record.admin_downs:
        if isinstance(port := resolver.find(location_of(shut), 0), Port):
            shut_ns[fabric.peer(port)].append(shut.start_ns)
    faults: list[Outage] = []
    for fault in record.faults:
        times_ns = shut_ns.get(targets.get(location_of(fault)), [])
        first = bisect_left(times_ns, fault.start_ns - DUPLICATE_WINDOW_NS)
        was_shut = first < len(times_ns) and times_ns[first] <= fault.start_ns + DUPLICATE_WINDOW_NS
        (replay_plan.left_out["shut on purpose"] if was_shut else faults).append(fault)
    return faults


def _merge_link_ends(
    faults: Sequence[Outage],
    targets: Mapping[Location, Target],
    fabric: Fabric,
    replay_plan: ReplayPlan,
) -> list[Outage]:
    """Keep only the first report of a fault that both ends of its link reported."""
    kept: list[Outage] = []
    unconfirmed: dict[Target, deque[int]] = defaultdict(deque)
    for fault in faults:
        if (target := targets.get(location_of(fault))) is None:
            replay_plan.left_out["with no place in the fabric"].append(fault)
            continue
        theirs = unconfirmed[fabric.peer(target)] if isinstance(target, Port) else deque()
        while theirs and not _may_be_same_fault(kept[theirs[0]], fault):
            theirs.popleft()
        if not theirs:
            unconfirmed[target].append(len(kept))
            kept.append(fault)
            continue
        if (first := kept[index := theirs.popleft()]).duration_ns is None:
            kept[index] = first._replace(duration_ns=fault.duration_ns)  # its own up was lost
        replay_plan.left_out["already reported by the link's other end"].append(fault)
    return kept


def _may_be_same_fault(first: Outage, second: Outage) -> bool:
    return second.start_ns - first.start_ns <= max(DUPLICATE_WINDOW_NS, first.duration_ns or 0)


def _played_duration_ns(fault: Outage, source: Replay) -> int | None:
    """How long to play a fault for, or None if it never ends."""
    if fault.duration_ns is None:
        return None
    duration_ns = max(MS, fault.duration_ns or source.instant)
    return min(duration_ns, source.longest or duration_ns)


def _describe_changes(played: Sequence[tuple[Outage, Fault]], gap_ns: int | None) -> Iterator[str]:
    if gap_ns and len({outage.start_ns - fault.at_ns for outage, fault in played}) > 1:
        yield f"quiet gaps are shortened to {TIME.show(gap_ns)}"
    durations_ns = [(outage.duration_ns or 0, fault.duration_ns or 0) for outage, fault in played]
    if cut := [ours for theirs, ours in durations_ns if ours < theirs]:
        yield f"{len(cut):,} cut short, to {TIME.show(cut[0])}"
    if lengthened := [ours for theirs, ours in durations_ns if ours > theirs]:
        yield f"{len(lengthened):,} too brief to time, and given {TIME.show(max(lengthened))}"
