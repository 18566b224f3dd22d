"""A record in figures: how often, how long, where and why."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from statistics import median
from typing import NamedTuple

from testbed.faults.traces.record import Outage, Record
from testbed.faults.traces.stamps import DAY_NS
from testbed.spec.units import S


class Tally(NamedTuple):
    name: str
    faults: int
    down_s: float
    """Of those that ended."""


@dataclass(frozen=True)
class Summary:
    span_s: float
    per_day: float | None
    """None if the record covers no time."""
    never_ended: int
    durations_s: dict[str, float]
    """Of those that ended: `min`, `median`, `p90`, `p99` and `max`."""
    places: list[Tally]
    """Ports, or nodes where the record names none; those with the most faults first."""
    causes: list[Tally]

    @property
    def repeat_offenders(self) -> list[Tally]:
        return [place for place in self.places if place.faults > 1]


def summarise(record: Record) -> Summary:
    lengths = sorted(f.duration_ns / S for f in record.faults if f.duration_ns is not None)
    durations_s = {}
    if lengths:
        high = {f"p{rank}": lengths[ceil(len(lengths) * rank / 100) - 1] for rank in (90, 99)}
        durations_s = {"min": lengths[0], "median": median(lengths), **high, "max": lengths[-1]}
    return Summary(
        record.span_ns / S,
        per_day(record),
        len(record.faults) - len(lengths),
        durations_s,
        _tallies(record, lambda fault: fault.place),
        _tallies(record, lambda fault: fault.category or fault.cause),
    )


def per_day(record: Record) -> float | None:
    return len(record.faults) * DAY_NS / record.span_ns if record.span_ns else None


def _tallies(record: Record, name_of: Callable[[Outage], str]) -> list[Tally]:
    lengths_ns: dict[str, list[int]] = defaultdict(list)
    for fault in record.faults:
        lengths_ns[name_of(fault)].append(fault.duration_ns or 0)
    tallies = [Tally(name, len(ns), sum(ns) / S) for name, ns in lengths_ns.items() if name]
    return sorted(tallies, key=lambda tally: (-tally.faults, -tally.down_s, tally.name))
