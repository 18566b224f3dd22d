"""Ranges in, intervals out. It uses the closed form, since it needs thousands of years' figures."""

from dataclasses import replace
from random import Random
from statistics import quantiles
from typing import Any, NamedTuple

from testbed.fleet.costs import Year, all_jobs, year
from testbed.fleet.inputs import Inputs
from testbed.fleet.remedies import Remedy
from testbed.fleet.values import Value, Values

_DRAWS = 200

Interval = tuple[float, float]


class Swing(NamedTuple):
    """A year's dollars with one input at each end of its range, and the others central."""

    input: str
    at_low: float
    at_high: float


def draws(inputs: Inputs, values: Values, remedy: Remedy, seed: int) -> list[Year]:
    """Every remedy meets the same draws of the inputs that they share, so savings pair up."""
    ranged = {name: one for name, one in (values | remedy.changes).items() if one.range}
    streams = {name: Random(f"{seed}/{name}") for name in ranged}
    central, bare = remedy.applied_to(inputs), replace(remedy, changes={})
    drawn = (
        {name: _draw(one, streams[name]) for name, one in ranged.items()}
        for _ in range(_DRAWS if ranged else 1)
    )
    years = [year(all_jobs(replace(central, **changes), bare)) for changes in drawn]
    return years * (_DRAWS // len(years))


def interval(figures: list[float], centre: float) -> Interval:
    """The middle 90%, widened to hold `centre` if it must be."""
    low, *_, high = quantiles(figures, n=20, method="inclusive")
    return min(low, centre), max(high, centre)


def swings(inputs: Inputs, values: Values, remedy: Remedy) -> list[Swing]:
    """The widest first."""

    def dollars(name: str, value: Any) -> float:
        return year(all_jobs(replace(inputs, **{name: value}), remedy)).dollars

    ranges = {name: one.range for name, one in values.items() if one.range}
    found = [
        Swing(name, dollars(name, low), dollars(name, high)) for name, (low, high) in ranges.items()
    ]
    felt = (swing for swing in found if swing.at_low != swing.at_high)
    return sorted(felt, key=lambda swing: -abs(swing.at_high - swing.at_low))


def _draw(value: Value, stream: Random) -> Any:
    low, high = value.range or (value.value, value.value)
    return stream.triangular(low, high, value.value)
