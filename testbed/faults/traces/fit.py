"""The `random` source that is most like a record: in its rate, its classes and their lengths.

It has neither the record's bursts nor its repeat offenders. A replay keeps those.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from statistics import fmean
from typing import Any

from testbed.faults.fault import Fault
from testbed.faults.traces.record import Record
from testbed.faults.traces.summary import per_day
from testbed.spec import limits
from testbed.spec.replay import INSTANT_NS
from testbed.spec.units import FREQUENCY, MS, TIME

LONGEST_NS = 4 * limits.DURATION_NS
"""Of a flap that a campaign can have. It outlasts any trial, as a longer one would."""


def fit(record: Record, stall_limit_ns: int, speedup: float = 1) -> dict[str, Any] | None:
    """As a campaign has it. None if there is no rate. `speedup` multiplies only the rate."""
    if not (rate := per_day(record)):
        return None
    classify = cache(lambda ns: Fault("flap", "", duration_ns=ns).classify(stall_limit_ns))
    by_class: dict[str, list[int]] = defaultdict(list)
    for outage in record.faults:
        length_ns = None
        if outage.duration_ns is not None:
            length_ns = min(max(MS, (outage.duration_ns or INSTANT_NS) // MS * MS), LONGEST_NS)
        by_class[classify(length_ns)].append(length_ns or 0)
    classes = sorted(by_class.items(), key=lambda item: min(item[1]) or math.inf)
    return {
        "kind": "random",
        "rate": _show_rate(rate * speedup),
        "mix": {name: round(len(ns) / len(record.faults), 4) for name, ns in classes},
        "durations": {name: _bounds(ns) for name, ns in classes if name != "hard"},
    }


def _bounds(lengths_ns: Sequence[int]) -> list[str]:
    """Of the log-uniform lengths with these ones' geometric mean, and as much of their spread as
    keeps within the shortest and the longest.
    """
    logs = list(map(math.log, lengths_ns))
    mean = fmean(logs)
    spread = math.sqrt(3 * fmean((log - mean) ** 2 for log in logs))
    reach = min(spread, mean - min(logs), max(logs) - mean)
    return [TIME.show(round(math.exp(mean + side * reach) / MS) * MS) for side in (-1, 1)]


def _show_rate(rate_per_day: float) -> str:
    units = [(name, scale) for name, scale in FREQUENCY.units.items() if rate_per_day >= scale]
    name, scale = units[-1] if units else ("/day", 1)
    return f"{Decimal(f'{rate_per_day / scale:.4g}'):f}{name}"
