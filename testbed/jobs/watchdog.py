"""Decides when a step has hung for too long, and words a job's death. It has no I/O.

The watchdog runs outside the ranks, so it also catches a collective that ignores its own timeout.
"""

from collections import Counter
from typing import NamedTuple

from testbed.jobs.settings import JobSettings
from testbed.journal import Ending, Step

_STEPS_TO_SETTLE = 3
_GRACE_NS = 20_000_000  # for a step that ended in time, and whose report is still on its way


class Death(NamedTuple):
    reason: str
    ending: Ending | None

    @property
    def before_faults(self) -> str:
        """The error of a trial whose job died like this in a healthy fabric."""
        return f"{self.reason} before any fault was injected"


def hung(job: JobSettings) -> Death:
    if job.retries:
        return Death("a step took longer than watchdog", "watchdog")
    return Death("a step took longer than stall_limit", None)


def retry_exceeded(host: str, peer: str, rail: int) -> Death:
    reason = f"{host} spent its retries on data for {peer} on rail {rail} (completion status 12)"
    return Death(reason, "retry-exceeded")


class Watchdog:
    def __init__(self, ranks: int, limit_ns: int) -> None:
        self.steps = 0
        """The number of steps that every rank has finished."""
        self.deadline_ns: int | None = None
        """When the job dies unless another step ends. None until the first step has ended."""
        self._ranks = ranks
        self._limit_ns = limit_ns
        self._last_step_ns = limit_ns
        self._finished: Counter[int] = Counter()

    def on_step(self, step: Step) -> None:
        self._finished[step.step] += 1
        if self._finished[step.step] == self._ranks:
            del self._finished[step.step]
            self.steps += 1
            self._last_step_ns = step.t_ns - step.start_ns
            self.restart(step.t_ns)

    def restart(self, from_ns: int) -> None:
        """Restart the timer: the next step must end within the limit of `from_ns`."""
        self.deadline_ns = from_ns + self._limit_ns

    @property
    def wait_until_ns(self) -> int | None:
        """How long to wait for reports: until the deadline, plus a grace period."""
        return self.deadline_ns and self.deadline_ns + _GRACE_NS

    @property
    def settled(self) -> bool:
        """Whether the job has taken enough steps for the trial to begin."""
        return self.steps >= _STEPS_TO_SETTLE

    @property
    def is_under_way(self) -> bool:
        """As `settled`, but one step will do if it leaves no doubt that the limit can be kept."""
        return self.settled or 2 * self._last_step_ns < self._limit_ns

    def expired(self, now_ns: int) -> bool:
        return self.deadline_ns is not None and now_ns > self.deadline_ns
