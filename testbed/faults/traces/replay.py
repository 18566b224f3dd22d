"""Turns a record into faults on a fabric. Each fault of the record is played, or has a reason."""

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
from testbed.faults.traces.mapping import Directory, Place, Target, check_names, place_of, seeded
from testbed.faults.traces.messages import ECHO_NS
from testbed.faults.traces.read import read_record
from testbed.faults.traces.record import Outage, Record
from testbed.faults.traces.window import select
from testbed.spec.units import MS, TIME

_PLACES_NAMED = 3


@dataclass
class Playlist:
    played: list[tuple[Outage, Fault]] = field(default_factory=list)
    left_out: dict[str, list[Outage]] = field(default_factory=lambda: defaultdict(list))
    """By the reason why."""
    changes: list[str] = field(default_factory=list)
    """How what is played differs from what happened."""

    def notes(self) -> Iterator[str]:
        yield from self.changes
        for reason, outages in self.left_out.items():
            places = list(dict.fromkeys(outage.place for outage in outages))
            listed = ", ".join(places[:_PLACES_NAMED]) + ", ..." * (len(places) > _PLACES_NAMED)
            yield printable(f"left out {len(outages):,} {reason}: {listed}")


def replay(source: Replay, fabric: Fabric, seed: int, until_ns: int) -> Playlist:
    whole = _read(source)
    record = select(whole, source.since, source.until, source.causes)
    if not record.faults:
        among = " among those selected" if whole.faults else ""
        hint = "`testbed trace show` says what it has"
        raise FieldError(f"{quote(Path(source.file).name)} has no fault{among}; {hint}", "file")
    check_names(source.names, dict.fromkeys(map(place_of, whole.faults)) if source.names else ())
    playlist = Playlist()
    if record.admin_downs:
        playlist.left_out["shut on purpose"] += record.admin_downs
    directory = Directory(fabric, source.names)
    targets = _targets(record, source, directory, fabric, Stream(f"{seed}/replay"), playlist)
    faults = _unless_shut(record, targets, directory, fabric, playlist)
    faults = _once_each(faults, targets, fabric, playlist)
    spans = [(fault.start_ns, _length_ns(fault, source)) for fault in faults]
    room_ns = until_ns - source.at
    gap_ns = source.gap or pacing.best_gap(spans, room_ns)
    onsets_ns = pacing.onsets(spans, gap_ns, room_ns)
    for outage, at_ns, (_, duration_ns) in zip(faults, onsets_ns, spans, strict=False):
        target = targets[place_of(outage)]
        name = target if isinstance(target, str) else f"{target.node}:{target.name}"
        kind, whole_node = "fail" if duration_ns is None else "flap", isinstance(target, str)
        fault = Fault(kind, name, source.mode, source.at + at_ns, duration_ns, whole_node)
        playlist.played.append((outage, fault))
    if late := faults[len(onsets_ns) :]:
        playlist.left_out["past the trial's end (see duration, since and longest)"] += late
    playlist.changes += _changes(playlist.played, gap_ns)
    return playlist


def _read(source: Replay) -> Record:
    path = Path(source.file)
    try:
        status = path.stat()
    except (OSError, ValueError):
        raise FieldError(f"there is no file {quote(path)}", "file") from None
    return _read_once(path, source.year, source.zone, (status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=8)  # every seed asks again
def _read_once(path: Path, year: int | None, zone: str | None, _version: object) -> Record:
    return read_record(path, year=year, zone=zone)


def _targets(
    record: Record,
    source: Replay,
    directory: Directory,
    fabric: Fabric,
    stream: Stream,
    playlist: Playlist,
) -> dict[Place, Target]:
    places = list(dict.fromkeys(map(place_of, record.faults)))
    named = source.names or any(directory.knows(node) for node, _, _ in places)
    if source.map == "name" or (source.map == "auto" and named):
        found = {place: directory.find(place, stream.random()) for place in places}
        if not any(found.values()):
            example, hint = quote(record.faults[0].place), "give names, or set map: seeded"
            raise FieldError(f"the fabric has none of its ports, such as {example}; {hint}", "file")
        if fabric.has_made_up_ports:
            playlist.changes.append(
                "the cabling file left ports unnamed, so names may not match it"
            )
        return {place: target for place, target in found.items() if target}
    if source.map == "auto":
        playlist.changes.append("the fabric has none of its nodes, so the seed places its faults")
    given = {place: target for place in places if (target := directory.given(place))}
    drawn = seeded([place for place in places if place not in given], source.links, fabric, stream)
    if (targets := len(set(drawn.values()))) < len(drawn):
        playlist.changes.append(f"its {len(drawn):,} ports or nodes share {targets:,} here")
    return drawn | given


def _unless_shut(
    record: Record,
    targets: Mapping[Place, Target],
    directory: Directory,
    fabric: Fabric,
    playlist: Playlist,
) -> list[Outage]:
    """The far end of a port that was shut reports a fault, since it cannot know."""
    shut_ns: dict[Target | None, list[int]] = defaultdict(list)
    for shut in record.admin_downs:
        if isinstance(port := directory.find(place_of(shut), 0), Port):
            shut_ns[fabric.peer(port)].append(shut.start_ns)
    faults: list[Outage] = []
    for fault in record.faults:
        times_ns = shut_ns.get(targets.get(place_of(fault)), [])
        first = bisect_left(times_ns, fault.start_ns - ECHO_NS)
        was_shut = first < len(times_ns) and times_ns[first] <= fault.start_ns + ECHO_NS
        (playlist.left_out["shut on purpose"] if was_shut else faults).append(fault)
    return faults


def _once_each(
    faults: Sequence[Outage], targets: Mapping[Place, Target], fabric: Fabric, playlist: Playlist
) -> list[Outage]:
    """Both ends of a link report its fault, each by its own clock. The first to do so is kept."""
    kept: list[Outage] = []
    unconfirmed: dict[Target, deque[int]] = defaultdict(deque)
    for fault in faults:
        if (target := targets.get(place_of(fault))) is None:
            playlist.left_out["with no place in the fabric"].append(fault)
            continue
        theirs = unconfirmed[fabric.peer(target)] if isinstance(target, Port) else deque()
        while theirs and not _may_be_one(kept[theirs[0]], fault):
            theirs.popleft()
        if not theirs:
            unconfirmed[target].append(len(kept))
            kept.append(fault)
            continue
        if (first := kept[index := theirs.popleft()]).duration_ns is None:
            kept[index] = first._replace(duration_ns=fault.duration_ns)  # its own up was lost
        playlist.left_out["already reported by the link's other end"].append(fault)
    return kept


def _may_be_one(first: Outage, second: Outage) -> bool:
    return second.start_ns - first.start_ns <= max(ECHO_NS, first.duration_ns or 0)


def _length_ns(fault: Outage, source: Replay) -> int | None:
    if fault.duration_ns is None:
        return None
    length_ns = max(MS, fault.duration_ns or source.instant)
    return min(length_ns, source.longest or length_ns)


def _changes(played: Sequence[tuple[Outage, Fault]], gap_ns: int | None) -> Iterator[str]:
    if gap_ns and len({outage.start_ns - fault.at_ns for outage, fault in played}) > 1:
        yield f"quiet gaps are shortened to {TIME.show(gap_ns)}"
    lengths_ns = [(outage.duration_ns or 0, fault.duration_ns or 0) for outage, fault in played]
    if cut := [ours for theirs, ours in lengths_ns if ours < theirs]:
        yield f"{len(cut):,} cut short, to {TIME.show(cut[0])}"
    if drawn_out := [ours for theirs, ours in lengths_ns if ours > theirs]:
        yield f"{len(drawn_out):,} too brief to time, and given {TIME.show(max(drawn_out))}"
