"""Plays blows against one job's life, and says where its time went. It knows no rates.

Blows overlap: one that comes during a recovery begins the recovery again. Each pass over the events
is one array operation, since a large fleet has millions.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from testbed.fleet.remedies import Blow, Checkpointing

Times = NDArray[np.float64]


class Shares(NamedTuple):
    """Of a job's time. They add up to 1."""

    goodput: float
    checkpoints: float
    lost_work: float
    recovery: float
    stalls: float
    degraded: float


class Slowing(NamedTuple):
    """The share of its speed that a job loses."""

    failed_over: float
    short_handed: float
    """For each node."""


def play(
    onsets: Times, blows: Blow, span_s: float, saving: Checkpointing, slowing: Slowing
) -> Shares:
    """`onsets` are in order, and each of `blows` has a time for every one."""
    begins, ends = _gaps(*_union(onsets, blows.down), span_s)

    def within(knots: Times, totals: Times) -> Times:
        return np.interp(ends, knots, totals) - np.interp(begins, knots, totals)

    lengths = ends - begins
    paused = within(*_covered(onsets, np.maximum(blows.stalled, blows.regrouping)))
    regrouping = within(*_covered(onsets, blows.regrouping))
    full_speed = 1 - slowing.failed_over * within(*_covered(onsets, blows.failed_over)) / lengths
    full_speed *= 1 - within(*_stacked(onsets, blows.short_handed, slowing.short_handed)) / lengths
    running = np.maximum(0, lengths - paused)
    worked = running * np.maximum(0, full_speed)
    useful, saved = _kept(worked, saving, ends_alive=bool(len(ends) and ends[-1] == span_s))
    times = (
        useful,
        saved,
        worked.sum() - useful - saved,
        span_s - lengths.sum() + regrouping.sum(),
        (paused - regrouping).sum(),
        (running - worked).sum(),
    )
    return Shares(*(max(0.0, float(time) / span_s) for time in times))


def _kept(worked: Times, saving: Checkpointing, *, ends_alive: bool) -> tuple[float, float]:
    """The work that survives, and the time spent on checkpoints."""
    last = float(worked[-1]) if ends_alive else 0.0
    if saving.interval_s == math.inf:
        return last, 0.0
    period, killed = saving.interval_s + saving.pause_s, worked[: len(worked) - ends_alive]
    committed = np.floor(np.maximum(0, killed - saving.lag_s) / period).sum()
    useful = committed * saving.interval_s + last * saving.interval_s / period
    return float(useful), float(useful * saving.pause_s / saving.interval_s)


def _union(onsets: Times, lengths: Times) -> tuple[Times, Times]:
    """The beginnings and ends of the stretches that they cover."""
    begins = onsets[felt := lengths > 0]
    if not len(begins):
        return begins, begins
    reached = np.maximum.accumulate(begins + lengths[felt])
    apart = np.flatnonzero(begins[1:] > reached[:-1])
    return np.append(begins[0], begins[apart + 1]), np.append(reached[apart], reached[-1])


def _gaps(begins: Times, ends: Times, span_s: float) -> tuple[Times, Times]:
    opens, closes = np.append(0, ends), np.minimum(np.append(begins, span_s), span_s)
    return opens[closes > opens], closes[closes > opens]


def _covered(onsets: Times, lengths: Times) -> tuple[Times, Times]:
    """The time covered so far, as knots between which it grows evenly."""
    begins, ends = _union(onsets, lengths)
    totals = np.cumsum(ends - begins)
    knots = np.column_stack([begins, ends]).ravel()
    return np.append(0, knots), np.append(0, np.column_stack([totals - (ends - begins), totals]))


def _stacked(onsets: Times, lengths: Times, each: float) -> tuple[Times, Times]:
    """The same, where those that overlap add up, to no more than all."""
    begins = onsets[felt := lengths > 0]
    knots = np.concatenate([begins, np.sort(begins + lengths[felt])])
    order = np.argsort(knots, kind="stable")
    knots, at_once = np.append(0, knots[order]), np.cumsum(np.where(order < len(begins), 1, -1))
    rates = np.minimum(1, each * np.append(0, at_once)[:-1])
    return knots, np.append(0, np.cumsum(rates * np.diff(knots)))
