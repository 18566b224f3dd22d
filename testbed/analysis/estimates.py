"""Statistics of a sample, with bootstrap confidence intervals.

The faults of one trial share the machine's load at that time, so they are not independent, and the
bootstrap resamples whole trials. To compare two detectors, it resamples the trials that had one
fault schedule together.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MIN_TRIALS = 3
"""The number of trials that a confidence interval needs."""

_RESAMPLES, _TAILS = 1000, (0.025, 0.975)
_WEIGHTS_PER_BATCH = 2_000_000

Array = NDArray[np.float64]


class Range(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    value: Range
    """The statistic's bounds. They differ only if censored values leave it uncertain."""
    interval: Range | None
    """The 95% confidence interval, or None if there are too few trials."""
    count: int
    trials: int
    min_count: int
    """How many values the statistic needs."""


class Resampled(NamedTuple):
    """A statistic's lower and upper bounds. Index 0 is the sample's, and the rest are resamples."""

    least: Array
    most: Array


def estimate(rows: pd.DataFrame, stat: str, *, resampled: bool = True) -> Estimate:
    """A statistic of a sample's rows, of which there must be at least one."""
    ends = resample(rows if resampled else rows.assign(trial=""), stat, "trial")
    return _estimate(*ends, len(rows), rows["trial"].nunique(), stat)


def ratio(ours: pd.DataFrame, theirs: pd.DataFrame, stat: str) -> Estimate:
    """The ratio of two samples' statistics. The rows must be `paired`, to get the same draws."""
    over, under = resample(ours, stat, "block"), resample(theirs, stat, "block")
    least, most = _divide(over.least, under.most, 0), _divide(over.most, under.least, math.inf)
    return _estimate(least, most, len(ours), ours["block"].nunique(), stat)


def resample(rows: pd.DataFrame, stat: str, unit: str, seed: int = 0) -> Resampled:
    """Bootstrap a statistic. Rows that are equal in the column `unit` are drawn together."""
    units, names = pd.factorize(rows[unit])
    count = len(names)
    draws = np.ones((1, count), dtype=np.int64)
    if count >= MIN_TRIALS:
        resamples = np.random.default_rng(seed).multinomial(count, draws[0] / count, _RESAMPLES)
        draws = np.vstack([draws, resamples])
    batches = np.array_split(
        draws, min(len(draws), 1 + len(draws) * len(rows) // _WEIGHTS_PER_BATCH)
    )

    def statistic(end: str) -> Array:
        order = np.argsort(values := rows[end].to_numpy(float))
        return np.concatenate(
            [_weighted_statistic(values[order], batch[:, units[order]], stat) for batch in batches]
        )

    least = statistic("least")
    return Resampled(least, least if rows["least"].equals(rows["most"]) else statistic("most"))


def _interval(least: Array, most: Array) -> Range | None:
    """The percentile interval of the resamples, or None if there are none."""
    if len(least) == 1:
        return None
    ends = (
        np.quantile(e[1:], q, method="nearest") for e, q in zip((least, most), _TAILS, strict=True)
    )
    return Range(*map(float, ends))


def _estimate(least: Array, most: Array, count: int, trials: int, stat: str) -> Estimate:
    """A percentile needs enough values for one to lie beyond it."""
    share = _quantile(stat)
    min_count = math.ceil(1 / min(share, 1 - share)) if stat.startswith("p") else 1
    value = Range(float(least[0]), float(most[0]))
    return Estimate(value, _interval(least, most), count, trials, min_count)


def _quantile(stat: str) -> Fraction:
    return Fraction(stat[1:]) / 100 if stat.startswith("p") else Fraction(stat == "max")


def _weighted_statistic(ordered: Array, weights: NDArray[np.int64], stat: str) -> Array:
    """The statistic for each row of `weights`, which says how often each sorted value was drawn."""
    totals = weights.sum(axis=1)
    if stat in ("sum", "mean"):
        sums = (np.where(weights, ordered, 0) * weights).sum(axis=1)
        return np.asarray(sums / totals if stat == "mean" else sums)
    reached = weights.cumsum(axis=1)

    def at(ranks: NDArray[np.int64]) -> Array:
        return np.asarray(ordered[(reached < ranks[:, None]).sum(axis=1)])

    if stat == "median":
        return (at((totals + 1) // 2) + at(totals // 2 + 1)) / 2
    share = _quantile(stat)  # by nearest rank, since there is nothing between a value and infinity
    return at(np.maximum(1, -(-totals * share.numerator // share.denominator)))


def _divide(over: Array, under: Array, both_infinite: float) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        quotients = over / under
    return np.where(np.isnan(quotients), np.where(over == 0, 1, both_infinite), quotients)
