"""Statistics of a sample, and how far they can be trusted.

The faults of one trial share its machine's moods, so intervals come from drawing whole trials
afresh. Where two detectors are compared, the trials that met one schedule are drawn together.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

FEWEST_TRIALS = 3
"""For an interval."""

_RESAMPLES, _TAILS = 1000, (0.025, 0.975)
_CELLS_AT_ONCE = 2_000_000

Array = NDArray[np.float64]


class Range(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    value: Range
    """Its ends differ where censored values leave it open."""
    interval: Range | None
    """Of 95% confidence. None from too few trials."""
    count: int
    trials: int
    needs: int
    """How many values the statistic needs."""


class Resampled(NamedTuple):
    """A statistic at its least and its most: first of the sample itself, then of each resample."""

    least: Array
    most: Array


def estimate(rows: pd.DataFrame, stat: str, *, resampled: bool = True) -> Estimate:
    """`rows` are a sample's, and not empty."""
    ends = resample(rows if resampled else rows.assign(trial=""), stat, "trial")
    return _estimate(*ends, len(rows), rows["trial"].nunique(), stat)


def ratio(ours: pd.DataFrame, theirs: pd.DataFrame, stat: str) -> Estimate:
    """Of two samples' statistics. Their rows are `paired`, so both get the same draws."""
    over, under = resample(ours, stat, "block"), resample(theirs, stat, "block")
    least, most = _divide(over.least, under.most, 0), _divide(over.most, under.least, math.inf)
    return _estimate(least, most, len(ours), ours["block"].nunique(), stat)


def resample(rows: pd.DataFrame, stat: str, unit: str, seed: int = 0) -> Resampled:
    units, names = pd.factorize(rows[unit])
    count = len(names)
    draws = np.ones((1, count), dtype=np.int64)
    if count >= FEWEST_TRIALS:
        fresh = np.random.default_rng(seed).multinomial(count, draws[0] / count, _RESAMPLES)
        draws = np.vstack([draws, fresh])
    lots = np.array_split(draws, min(len(draws), 1 + len(draws) * len(rows) // _CELLS_AT_ONCE))

    def of(end: str) -> Array:
        order = np.argsort(values := rows[end].to_numpy(float))
        return np.concatenate(
            [_weighted(values[order], lot[:, units[order]], stat) for lot in lots]
        )

    least = of("least")
    return Resampled(least, least if rows["least"].equals(rows["most"]) else of("most"))


def _interval(least: Array, most: Array) -> Range | None:
    """From the resamples of a figure, if it has any."""
    if len(least) == 1:
        return None
    ends = (
        np.quantile(e[1:], q, method="nearest") for e, q in zip((least, most), _TAILS, strict=True)
    )
    return Range(*map(float, ends))


def _estimate(least: Array, most: Array, count: int, trials: int, stat: str) -> Estimate:
    """A percentile needs enough values for one to lie beyond it."""
    share = _share(stat)
    needs = math.ceil(1 / min(share, 1 - share)) if stat.startswith("p") else 1
    value = Range(float(least[0]), float(most[0]))
    return Estimate(value, _interval(least, most), count, trials, needs)


def _share(stat: str) -> Fraction:
    return Fraction(stat[1:]) / 100 if stat.startswith("p") else Fraction(stat == "max")


def _weighted(ordered: Array, weights: NDArray[np.int64], stat: str) -> Array:
    """For each row of `weights`, which says how often each value was drawn."""
    totals = weights.sum(axis=1)
    if stat in ("sum", "mean"):
        sums = (np.where(weights, ordered, 0) * weights).sum(axis=1)
        return np.asarray(sums / totals if stat == "mean" else sums)
    reached = weights.cumsum(axis=1)

    def at(ranks: NDArray[np.int64]) -> Array:
        return np.asarray(ordered[(reached < ranks[:, None]).sum(axis=1)])

    if stat == "median":
        return (at((totals + 1) // 2) + at(totals // 2 + 1)) / 2
    share = _share(stat)  # by nearest rank, since there is nothing between a value and infinity
    return at(np.maximum(1, -(-totals * share.numerator // share.denominator)))


def _divide(over: Array, under: Array, both_infinite: float) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        quotients = over / under
    return np.where(np.isnan(quotients), np.where(over == 0, 1, both_infinite), quotients)
