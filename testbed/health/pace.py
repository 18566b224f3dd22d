"""The job's view: how fast its steps went, beside those of the baseline."""

import statistics
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from testbed import journal
from testbed.health.observed import Observed
from testbed.health.signs import moment
from testbed.text.durations import format_duration

_RUN, _SLOWED, _STALLED = 5, 1.15, 2.5
"""The median of so many steps is this many times the baseline's; or one step is."""


class Episode(NamedTuple):
    from_ns: int
    to_ns: int
    evidence: str


class Pace:
    def __init__(self, seen: Observed, job: str) -> None:
        self._seen, self._job = seen, job
        self._steps = f"{job}'s steps" if len(seen.job_hosts) > 1 else "steps"
        self._ends_ns = np.array([step.t_ns for step in seen.steps if step.job == job], np.int64)
        before = self._ends_ns[(self._ends_ns >= seen.start_ns) & (self._ends_ns <= 0)]
        self._usual_ns = float(np.median(np.diff(before))) if len(before) > 2 else 0
        self._progress = np.arange(len(self._ends_ns))
        splits = [it for it in seen.all(journal.Shares) if it.job == job and sum(it.shares) > 0]
        self._splits_ns = [it.t_ns for it in splits]
        self._crowding = [1, *(max(it.shares) / statistics.fmean(it.shares) for it in splits)]
        self.episodes = list(self._episodes()) if self._usual_ns else []
        """In which it was slow or stood still."""

    def speed(self, from_ns: int, to_ns: int) -> float:
        """As a share of the baseline's; 1 if there is none. The last step may not have ended."""
        if not self._usual_ns:
            return 1
        first, last = np.interp([from_ns, to_ns], self._ends_ns, self._progress)
        unfinished_ns = to_ns - max(from_ns, self._ends_ns[-1])
        last += min(1, max(0, unfinished_ns) / self._usual_ns)
        return float(last - first) * self._usual_ns / max(1, to_ns - from_ns)

    def crowding(self, from_ns: int, to_ns: int) -> float:
        """At most how much more than an even share its steering put on one rail."""
        first, past = (bisect_right(self._splits_ns, t_ns) for t_ns in (from_ns, to_ns))
        return max(self._crowding[first : past + 1])

    def _episodes(self) -> Iterator[Episode]:
        edges_ns = np.append(self._ends_ns, max(self._ends_ns[-1], self._until_ns()))
        lengths = np.diff(edges_ns) / self._usual_ns
        padded = np.pad(lengths[:-1], (_RUN // 2, _RUN // 2 + 1), mode="reflect")
        typical = np.median(np.lib.stride_tricks.sliding_window_view(padded, _RUN), axis=1)
        slow = ((typical > _SLOWED) | (lengths > _STALLED)) & (edges_ns[1:] > 0)
        changes = np.flatnonzero(np.diff(slow, prepend=False, append=False))
        for first, past in changes.reshape(-1, 2).tolist():
            from_ns, to_ns, run = int(edges_ns[first]), int(edges_ns[past]), lengths[first:past]
            if len(run) >= _RUN and np.median(run) > _SLOWED:
                yield Episode(from_ns, to_ns, self._slowed(from_ns, np.median(run)))
            elif run.max() > _STALLED:
                stall_ns = int(edges_ns[first + run.argmax()])
                yield Episode(from_ns, to_ns, self._stalled(stall_ns, run.max()))

    def _until_ns(self) -> int:
        """A job that has finished its work is not stalled."""
        ends = (e for e in self._seen.all(journal.Job) if e.job == self._job and e.state == "end")
        return next((end.t_ns for end in ends if end.reason), self._seen.end_ns)

    def _slowed(self, from_ns: int, factor: float) -> str:
        usual, now = format_duration(self._usual_ns), format_duration(factor * self._usual_ns)
        return f"{self._steps} slowed at {moment(from_ns)}, from {usual} to {now}"

    def _stalled(self, from_ns: int, factor: float) -> str:
        length = format_duration(factor * self._usual_ns)
        return f"{self._steps} stalled at {moment(from_ns)}, for {length}"


Paces = dict[str, Pace]
"""By job."""
