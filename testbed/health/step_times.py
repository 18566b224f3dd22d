"""Finds when a job was slow or stalled, by comparing its step times with the baseline's."""

import statistics
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from testbed import journal
from testbed.health.observed import Observed
from testbed.health.symptoms import format_time
from testbed.text.durations import format_duration

_WINDOW_STEPS, _SLOWED, _STALLED = 5, 1.15, 2.5
"""A job is slow if the median of this many steps is 1.15 times the baseline's.

It is stalled if one step takes 2.5 times the baseline's.
"""


class Slowdown(NamedTuple):
    from_ns: int
    to_ns: int
    evidence: str


class StepTimes:
    def __init__(self, observed: Observed, job: str) -> None:
        self._observed, self._job = observed, job
        self._steps = f"{job}'s steps" if len(observed.job_hosts) > 1 else "steps"
        self._ends_ns = np.array(observed.steps.get(job, []), np.int64)
        before = self._ends_ns[(self._ends_ns >= observed.start_ns) & (self._ends_ns <= 0)]
        self._baseline_ns = _median(np.diff(before)) if len(before) > 2 else 0
        # These are floats, since `np.interp` would otherwise convert them on every call.
        self._curve = self._ends_ns.astype(float), np.arange(len(self._ends_ns), dtype=float)
        splits = [
            split
            for split in observed.all(journal.Shares)
            if split.job == job and sum(split.shares) > 0
        ]
        self._splits_ns = [split.t_ns for split in splits]
        self._imbalance = [
            1,
            *(max(split.shares) / statistics.fmean(split.shares) for split in splits),
        ]

    @cached_property
    def slowdowns(self) -> list[Slowdown]:
        """The periods in which the job was slow or stalled."""
        return list(self._find_slowdowns()) if self._baseline_ns else []

    def speed(self, from_ns: int, to_ns: int) -> float:
        """The job's speed as a share of the baseline's, or 1 if there is no baseline.

        A last step that has not ended counts in part.
        """
        if not self._baseline_ns:
            return 1
        first, last = np.interp([from_ns, to_ns], *self._curve)
        unfinished_ns = to_ns - max(from_ns, self._ends_ns[-1])
        last += min(1, max(0, unfinished_ns) / self._baseline_ns)
        return float(last - first) * self._baseline_ns / max(1, to_ns - from_ns)

    def imbalance(self, from_ns: int, to_ns: int) -> float:
        """The largest load that steering put on one rail, as a multiple of an even share."""
        first, past = (bisect_right(self._splits_ns, t_ns) for t_ns in (from_ns, to_ns))
        return max(self._imbalance[first : past + 1])

    def _find_slowdowns(self) -> Iterator[Slowdown]:
        edges_ns = np.append(self._ends_ns, max(self._ends_ns[-1], self._until_ns()))
        lengths = np.diff(edges_ns) / self._baseline_ns
        padded = np.pad(lengths[:-1], (_WINDOW_STEPS // 2, _WINDOW_STEPS // 2 + 1), mode="reflect")
        # A window's median is slow if most of its steps are.
        slow_steps = np.convolve(padded > _SLOWED, np.ones(_WINDOW_STEPS, int), "valid")
        slow = ((slow_steps > _WINDOW_STEPS // 2) | (lengths > _STALLED)) & (edges_ns[1:] > 0)
        changes = np.flatnonzero(np.diff(np.concatenate(([False], slow, [False]))))
        for first, past in changes.reshape(-1, 2).tolist():
            from_ns, to_ns, run = int(edges_ns[first]), int(edges_ns[past]), lengths[first:past]
            if len(run) >= _WINDOW_STEPS and (factor := _median(run)) > _SLOWED:
                yield Slowdown(from_ns, to_ns, self._slowed(from_ns, factor))
            elif run.max() > _STALLED:
                stall_ns = int(edges_ns[first + run.argmax()])
                yield Slowdown(from_ns, to_ns, self._stalled(stall_ns, run.max()))

    def _until_ns(self) -> int:
        """When the job finished, or else the trial's end. A finished job is not stalled."""
        ends = (
            e for e in self._observed.all(journal.Job) if e.job == self._job and e.state == "end"
        )
        return next((end.t_ns for end in ends if end.reason), self._observed.end_ns)

    def _slowed(self, from_ns: int, factor: float) -> str:
        usual, now = format_duration(self._baseline_ns), format_duration(factor * self._baseline_ns)
        return f"{self._steps} slowed at {format_time(from_ns)}, from {usual} to {now}"

    def _stalled(self, from_ns: int, factor: float) -> str:
        length = format_duration(factor * self._baseline_ns)
        return f"{self._steps} stalled at {format_time(from_ns)}, for {length}"


def _median(values: NDArray[Any]) -> float:
    """As `np.median`, which takes ten times as long over a few values."""
    ordered = np.sort(values)
    return (float(ordered[(len(values) - 1) // 2]) + float(ordered[len(values) // 2])) / 2


StepTimesByJob = dict[str, StepTimes]
"""Each job's step times, by its name."""
