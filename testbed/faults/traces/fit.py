"""Fits a `random` fault source to a record: its rate, its mix of classes, their durations.

The fit has neither the record's bursts nor its repeat offenders. A replay keeps those.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from statistics import fmean
from typing import Any

from testbed.faults.fault import Fault
from testbed.faults.traces.record import FaultRecord
from testbed.faults.traces.summary import per_day
from testbed.spec import limits
from testbed.spec.replay import INSTANT_NS
from testbed.spec.units import FREQUENCY, MS, TIME

LONGEST_NS = 4 * limits.DURATION_NS
"""The longest flap that a campaign accepts. It outlasts any trial, so longer ones are cut."""


def fit(record: FaultRecord, stall_limit_ns: int, speedup: float = 1) -> dict[str, Any] | None:
    """The fitted source as a campaign would write it, or None if the record has no rate.

    `speedup` multiplies the rate and nothing else.
    """
    if not (rate := per_day(record)):
        return None
    classify = cache(lambda ns: Fault("flap", "", duration_ns=ns).classify(stall_limit_ns))
    by_class: dict[str, list[int]] = defaultdict(list)
    for outage in record.faults:
        duration_ns = None
        if outage.duration_ns is not None:
            duration_ns = min(max(MS, (outage.duration_ns or INSTANT_NS) // MS * MS), LONGEST_NS)
        by_class[classify(duration_ns)].append(duration_ns or 0)
    classes = sorted(by_class.items(), key=lambda item: min(item[1]) or math.inf)
    return {
        "kind": "random",
        "rate": _format_rate(rate * speedup),
        "mix": {name: round(len(ns) / len(record.faults), 4) for name, ns in classes},
        "durations": {name: _log_uniform_bounds(ns) for name, ns in classes if name != "hard"},
    }


def _log_uniform_bounds(durations_ns: Sequence[int]) -> list[str]:
    """The bounds of a log-uniform distribution fitted to these durations.

    It has their geometric mean, and as much of their spread as fits between the shortest and the
    longest.
    """
    logs = list(map(math.log, durations_ns))
    mean = fmean(logs)
    spread = math.sqrt(3 * fmean((log - mean) ** 2 for log in logs))
    half_width = min(spread, mean - min(logs), max(logs) - mean)
    return [TIME.show(round(math.exp(mean + side * half_width) / MS) * MS) for side in (-1, 1)]


def _format_rate(rate_per_day: float) -> str:
    units = [(name, scale) for name, scale in FREQUENCY.units.items() if rate_per_day >= scale]
    name, scale = units[-1] if units else ("/day", 1)
    return f"{Decimal(f'{rate_per_day / scale:.4g}'):f}{name}"
