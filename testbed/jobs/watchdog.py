"""Decides when a job has hung for too long, as NCCL's timeout does. It has no I/O.

It stands outside the ranks, so it also ends a collective that hangs past its own timeout.
"""

from collections import Counter

from testbed.journal import Step


class Watchdog:
    def __init__(self, ranks: int, stall_limit_ns: int) -> None:
        self.steps = 0
        """The steps that every rank has finished."""
        self.deadline_ns: int | None = None
        """When the job dies unless another step ends. None until the first has."""
        self._ranks = ranks
        self._stall_limit_ns = stall_limit_ns
        self._finished: Counter[int] = Counter()

    def on_step(self, step: Step) -> None:
        self._finished[step.step] += 1
        if self._finished[step.step] == self._ranks:
            del self._finished[step.step]
            self.steps += 1
            self.deadline_ns = step.t_ns + self._stall_limit_ns

    def expired(self, now_ns: int) -> bool:
        return self.deadline_ns is not None and now_ns > self.deadline_ns
