"""A record's statistics: the fault rate, the durations, and counts by location and cause."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import ceil
from operator import attrgetter
from statistics import median
from typing import NamedTuple, TypeVar

from testbed.faults.traces.record import FaultRecord
from testbed.faults.traces.timestamps import DAY_NS
from testbed.spec.units import S

_Key = TypeVar("_Key")


class FaultCount(NamedTuple):
    name: str
    faults: int
    down_s: float
    """The total duration of the faults that ended."""


@dataclass(frozen=True)
class Summary:
    span_s: float
    per_day: float | None
    """None if the record covers no time."""
    never_ended: int
    unknown_length: int
    """The faults that ended at a time that the record does not give."""
    silent: dict[str, int]
    """The faults that kept carrier, by the protocol that saw them."""
    durations_s: dict[str, float]
    """The `min`, `median`, `p90`, `p99` and `max` duration of the faults that ended."""
    locations: list[FaultCount]
    """A count for each port, or node if the record names no port, most faults first."""
    causes: list[FaultCount]

    @property
    def repeat_offenders(self) -> list[FaultCount]:
        return [location for location in self.locations if location.faults > 1]


def summarise(record: FaultRecord) -> Summary:
    durations = sorted(f.duration_ns / S for f in record.faults if f.duration_ns is not None)
    durations_s = {}
    if durations:
        high = {f"p{rank}": durations[ceil(len(durations) * rank / 100) - 1] for rank in (90, 99)}
        durations_s = {
            "min": durations[0],
            "median": median(durations),
            **high,
            "max": durations[-1],
        }
    unknown = sum(map(attrgetter("up_unlogged"), record.faults))
    seen_by = Counter(map(attrgetter("seen_by"), record.faults))
    places = map(attrgetter("node", "port"), record.faults)
    by_place = _count_by(zip(places, map(attrgetter("duration_ns"), record.faults), strict=True))
    return Summary(
        record.span_ns / S,
        per_day(record),
        len(record.faults) - len(durations) - unknown,
        unknown,
        {name: count for name, count in seen_by.items() if name != "carrier"},
        durations_s,
        _ranked({":".join(filter(None, place)): ns for place, ns in by_place.items()}),
        _ranked(
            _count_by(
                (cause, it.duration_ns)
                for it in record.faults
                if (cause := it.category or it.cause)
            )
        ),
    )


def per_day(record: FaultRecord) -> float | None:
    return len(record.faults) * DAY_NS / record.span_ns if record.span_ns else None


def _count_by(named_ns: Iterable[tuple[_Key, int | None]]) -> dict[_Key, list[int]]:
    durations_ns: dict[_Key, list[int]] = defaultdict(list)
    for key, duration_ns in named_ns:
        durations_ns[key].append(duration_ns or 0)
    return durations_ns


def _ranked(durations_ns: Mapping[str, list[int]]) -> list[FaultCount]:
    counts = [FaultCount(name, len(ns), sum(ns) / S) for name, ns in durations_ns.items() if name]
    return sorted(counts, key=lambda count: (-count.faults, -count.down_s, count.name))
