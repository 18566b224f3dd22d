"""Fits a `random` fault source to a record: its rate, its mix of classes, their durations.

The fit has neither the record's bursts nor its repeat offenders. A replay keeps those.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from operator import attrgetter
from statistics import fmean
from typing import Any

from testbed.faults.kinds.random import Random
from testbed.faults.traces.lengths import allowances, when_dead
from testbed.faults.traces.record import FaultRecord
from testbed.faults.traces.summary import per_day
from testbed.spec import limits
from testbed.spec.replay import INSTANT_NS
from testbed.spec.units import FREQUENCY, MS, TIME
from testbed.text.wording import counted

LONGEST_NS = 4 * limits.DURATION_NS
"""The longest flap that a campaign accepts. It outlasts any trial, so longer ones are cut."""
_DURATION_NS, _UP_UNLOGGED = attrgetter("duration_ns"), attrgetter("up_unlogged")
_USUAL_MIX: dict[str, float] = Random.model_fields["mix"].default


def fit(
    record: FaultRecord, stall_limit_ns: int, speedup: float = 1, *, silent: bool = False
) -> dict[str, Any] | None:
    """The source fitted to the losses of carrier, or to the silent faults. None if it has no rate.

    `speedup` multiplies the rate and nothing else. Flaps of unknown length count in the rate, and
    are shared among the classes as the timed ones are, or else as a `random` source's are.
    """
    faults = () if silent else record.faults
    if record.sessions:  # only they show a silent fault
        faults = tuple(fault for fault in record.faults if (fault.seen_by != "carrier") == silent)
    if not (rate := per_day(replace(record, faults=faults))):
        return None
    lengths_ns = (when_dead(it)[1] for it in faults) if silent else map(_DURATION_NS, faults)
    played_ns = sorted((ns or INSTANT_NS) // MS * MS or MS for ns in lengths_ns if ns is not None)
    timed, too_long = len(played_ns), bisect_left(played_ns, LONGEST_NS)
    played_ns[too_long:] = [LONGEST_NS] * (timed - too_long)
    brief = bisect_left(played_ns, stall_limit_ns)
    by_class = {"self-healing": played_ns[:brief], "disruptive": played_ns[brief:]}
    hard = (len(faults) - timed - sum(map(_UP_UNLOGGED, faults))) / len(faults)
    shares = {name: len(ns) / timed for name, ns in by_class.items()} if timed else _USUAL_MIX
    mix = {name: share * (1 - hard) for name, share in shares.items()} | {"hard": hard}
    return {
        "kind": "random",
        "rate": _format_rate(rate * speedup),
        **({"mode": "silent"} if silent else {}),
        "mix": {name: round(share, 4) for name, share in mix.items() if share},
        "durations": {name: _log_uniform_bounds(ns) for name, ns in by_class.items() if ns},
    }


def fit_notes(record: FaultRecord) -> Iterator[str]:
    """What the fit had to assume about lengths."""
    if unknown := sum(map(_UP_UNLOGGED, record.faults)):
        timed = any(fault.duration_ns is not None for fault in record.faults)
        how = "the timed ones' lengths" if timed else "a random source's default mix and lengths"
        yield f"the fit gives {counted(unknown, 'flap')} of unknown length {how}"
    if allowed := allowances(record.faults):
        yield f"the fit takes it that {allowed}"


def _log_uniform_bounds(durations_ns: Sequence[int]) -> list[str]:
    """The bounds of a log-uniform distribution fitted to these durations.

    It has their geometric mean, and as much of their spread as fits between the shortest and the
    longest.
    """
    logs = list(map(math.log, durations_ns))
    mean = fmean(logs)
    spread = math.dist(logs, [mean] * len(logs)) * math.sqrt(3 / len(logs))
    half_width = min(spread, mean - min(logs), max(logs) - mean)
    return [TIME.show(round(math.exp(mean + side * half_width) / MS) * MS) for side in (-1, 1)]


def _format_rate(rate_per_day: float) -> str:
    units = [(name, scale) for name, scale in FREQUENCY.units.items() if rate_per_day >= scale]
    name, scale = units[-1] if units else ("/day", 1)
    return f"{Decimal(f'{rate_per_day / scale:.4g}'):f}{name}"
