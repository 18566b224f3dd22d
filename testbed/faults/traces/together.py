"""Finds the links that went down together, as they do when a switch or a host dies or restarts.

Each is a fault, and a replay plays them all. But they are one event, so a rate counts them once.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, count
from math import exp, inf, lgamma, log
from operator import attrgetter, sub

from testbed.faults.traces.events import DUPLICATE_WINDOW_NS
from testbed.faults.traces.record import FaultRecord, Outage
from testbed.text.wording import counted

_FEWEST_LINKS = 4
_CHANCE = 0.01
"""How often a record of independent faults may show such an event by luck."""
_LINK = attrgetter("node", "port")

Event = Sequence[Outage]


def find_events(record: FaultRecord) -> Sequence[Event]:
    """Each run of faults in which more links went down at once than chance explains.

    Only a log is searched, since a table's times may be rounded to the minute or the day.
    """
    faults = record.faults
    if record.format != "log" or len(faults) < _FEWEST_LINKS:
        return []
    fewest = _beyond_chance(len(faults), record.span_ns)
    runs: list[list[int]] = []
    for first in _crowded(list(map(attrgetter("start_ns"), faults)), fewest):
        if runs and first < runs[-1][1]:
            runs[-1][1] = first + fewest
        else:
            runs.append([first, first + fewest])
    events = (faults[first:past] for first, past in runs)
    return [event for event in events if len(set(map(_LINK, event))) >= fewest]


def each_event_once(record: FaultRecord, events: Iterable[Event]) -> FaultRecord:
    """Keep of each event only the link with the longest outage, which a job has to outlast."""
    dropped: set[int] = set()
    for event in events:
        longest = max(event, key=lambda it: inf if it.never_ended else it.duration_ns or 0)
        dropped.update(fault.line for fault in event if _LINK(fault) != _LINK(longest))
    if not dropped:
        return record
    return replace(record, faults=tuple(it for it in record.faults if it.line not in dropped))


def describe(events: Sequence[Event]) -> str:
    """The events, as a clause."""
    return (
        f"{sum(map(len, events)):,} faults are {counted(len(events), 'event')} in which many links "
        "went down at once, as when a switch or a host dies or restarts"
    )


def _crowded(onsets_ns: list[int], size: int) -> Iterator[int]:
    """The index of each onset that is the first of `size` within one window."""
    spans_ns = map(sub, onsets_ns[size - 1 :], onsets_ns)
    return compress(count(), map(DUPLICATE_WINDOW_NS.__ge__, spans_ns))


def _beyond_chance(faults: int, span_ns: int) -> int:
    """The fewest faults in one window that a Poisson process of this rate would hardly give."""
    mean = faults * DUPLICATE_WINDOW_NS / max(span_ns, DUPLICATE_WINDOW_NS)

    def chance(others: int) -> float:
        return faults * exp(others * log(mean) - mean - lgamma(others + 1))

    sizes = count(max(_FEWEST_LINKS, round(mean) + 1))
    return next(size for size in sizes if chance(size - 1) < _CHANCE)
