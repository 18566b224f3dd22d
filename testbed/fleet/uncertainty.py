"""Turns the inputs' ranges into intervals for the results, and ranks the inputs by their effect.

It uses the closed form, since it needs thousands of evaluations.
"""

from dataclasses import replace
from random import Random
from statistics import quantiles
from typing import Any, NamedTuple

from testbed.fleet.costs import AnnualCost, annual_cost, job_classes
from testbed.fleet.inputs import Inputs
from testbed.fleet.remedies import Remedy
from testbed.fleet.values import Value, Values

_DRAWS = 200

Interval = tuple[float, float]


class Sensitivity(NamedTuple):
    """The annual cost with one input at each end of its range, and the rest at their likeliest."""

    input: str
    at_low: float
    at_high: float


def sample_costs(inputs: Inputs, values: Values, remedy: Remedy, seed: int) -> list[AnnualCost]:
    """The annual cost for each of many random draws of the inputs.

    Every remedy gets the same draws of the inputs that they share, so that savings can be paired.
    """
    ranged = {name: one for name, one in (values | remedy.changes).items() if one.range}
    streams = {name: Random(f"{seed}/{name}") for name in ranged}
    central, unchanged = remedy.applied_to(inputs), replace(remedy, changes={})
    drawn = (
        {name: _draw(one, streams[name]) for name, one in ranged.items()}
        for _ in range(_DRAWS if ranged else 1)
    )
    costs = [annual_cost(job_classes(replace(central, **changes), unchanged)) for changes in drawn]
    return costs * (_DRAWS // len(costs))


def interval(figures: list[float], centre: float) -> Interval:
    """The middle 90% of `figures`, widened if necessary to include `centre`."""
    low, *_, high = quantiles(figures, n=20, method="inclusive")
    return min(low, centre), max(high, centre)


def sensitivities(inputs: Inputs, values: Values, remedy: Remedy) -> list[Sensitivity]:
    """The inputs whose range changes the cost, with the largest effect first."""

    def dollars(name: str, value: Any) -> float:
        return annual_cost(job_classes(replace(inputs, **{name: value}), remedy)).dollars

    ranges = {name: one.range for name, one in values.items() if one.range}
    found = [
        Sensitivity(name, dollars(name, low), dollars(name, high))
        for name, (low, high) in ranges.items()
    ]
    influential = (
        sensitivity for sensitivity in found if sensitivity.at_low != sensitivity.at_high
    )
    return sorted(
        influential, key=lambda sensitivity: -abs(sensitivity.at_high - sensitivity.at_low)
    )


def _draw(value: Value, stream: Random) -> Any:
    low, high = value.range or (value.value, value.value)
    return stream.triangular(low, high, value.value)
