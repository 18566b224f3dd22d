"""The coordinator's side of the `shadow` check: which spare recomputes which step. No I/O."""

import math
from collections import deque
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from testbed.health.hosts.shadow import arbitrate
from testbed.jobs.settings import Training
from testbed.jobs.train.messages import Finding, Recompute, Recomputed, Snapshot, Start
from testbed.jobs.train.spare_rotation import SpareRotation

_STEPS_TO_CLEAR = 8
"""Skipped steps are trusted once this many later steps have been verified."""
MAX_BACKLOG_STEPS = 4096
"""The most steps whose checksums are kept. A spare that is further behind needs a checkpoint."""
_REPLY_TIMEOUT_NS = 5 * 10**9
_REPLY_TIMEOUT_STEPS_PER_RANK = 8  # recomputing one rank's gradient takes two steps at most


class _Outstanding(NamedTuple):
    """The request that a spare has yet to answer. It times out when both deadlines have passed."""

    spare: str
    rank_checksums: dict[str, int]
    due_ns: int
    due_steps: int
    """A deadline in the job's steps, which unlike `due_ns` stretches on a busy machine."""


class ShadowScheduler:
    def __init__(self, training: Training) -> None:
        self._training = training
        self._rotation = SpareRotation(training.spares if "shadow" in training.checks else ())
        self._verified: deque[int] = deque()
        self._number = self._steps_reported = 0

    def begin(self, start: Start, fit: Collection[str]) -> None:
        """Start a generation. Spares halt with the ranks, so they start from the same state."""
        self._rotation.begin(start.hosts, fit)
        self._step = start.snapshot.step
        self._to_load: Snapshot | None = start.snapshot
        self._rank_checksums: dict[int, dict[str, int]] = {}
        self._outstanding: _Outstanding | None = None
        self._out_of_sync = not self._rotation.spare
        """Whether the spare's state differs from the job's, so that it needs a checkpoint."""
        earlier = [step for step in self._verified if step < self._step]
        self._verified = deque(earlier or [self._step - 1], _STEPS_TO_CLEAR)

    def distrust(self, host: str) -> None:
        """Stop using an accused host as the shadow."""
        if host == self._rotation.spare:
            self._out_of_sync, self._outstanding = True, None
        self._rotation.distrust(host)

    def on_checksums(self, step: int, rank_checksums: dict[str, int]) -> None:
        self._steps_reported += 1
        if self._rotation.spare:
            self._rank_checksums[step] = rank_checksums
            if len(self._rank_checksums) > MAX_BACKLOG_STEPS:
                del self._rank_checksums[next(iter(self._rank_checksums))]

    def next_request(
        self, latest: Snapshot, now_ns: int, load_ns: int
    ) -> tuple[str, Recompute] | None:
        """The spare to ask next and its request, or None if there is nothing to ask.

        Only one request is outstanding at a time, so that a stopped spare cannot block the
        coordinator. `load_ns` is how long a checkpoint may take to load.
        """
        self._check_timeout(now_ns)
        if self._outstanding or not (spare := self._rotation.spare):
            return None
        behind = latest.step - self._step
        if behind >= 0 if self._out_of_sync else behind > self._training.checkpoint_every // 2:
            self._step, self._to_load, self._out_of_sync = latest.step, latest, False
            self._rank_checksums = {
                step: checksums
                for step, checksums in self._rank_checksums.items()
                if step >= self._step
            }
        if self._out_of_sync or self._step not in self._rank_checksums:
            return None
        rank_checksums = self._rank_checksums[self._step]
        due_ns = now_ns + _REPLY_TIMEOUT_NS + (2 * load_ns if self._to_load else 0)
        due_steps = self._steps_reported + _REPLY_TIMEOUT_STEPS_PER_RANK * len(rank_checksums)
        self._outstanding = _Outstanding(spare, rank_checksums, due_ns, due_steps)
        self._number = self._number + 1
        request = Recompute(self._number, self._step, tuple(rank_checksums.values()), self._to_load)
        self._to_load = None
        return spare, request

    def on_recomputed(self, recomputed: Recomputed) -> list[Finding]:
        if not self._outstanding or recomputed.number != self._number:
            self._rotation.on_late_reply(recomputed.number)
            return []
        spare, rank_checksums = self._outstanding.spare, self._outstanding.rank_checksums
        step, since = self._step, self._first_unverified
        self._rank_checksums.pop(step, None)
        accused = (
            arbitrate(spare, rank_checksums, recomputed.checksums) if recomputed.checksums else {}
        )
        self._step, self._outstanding = step + 1, None
        self._out_of_sync = bool(accused) or not recomputed.checksums
        if not self._out_of_sync:
            self._verified.append(step)
        return [
            Finding("shadow", host, evidence, step, None if host == spare else since)
            for host, evidence in accused.items()
        ]

    @property
    def trusted_before(self) -> float:
        """The step before which this check will raise no more doubts."""
        return self._first_unverified if self._rotation.spare else math.inf

    @property
    def _first_unverified(self) -> int:
        steps = pairwise([*self._verified, self._step])
        return next((step + 1 for step, after in steps if after != step + 1), self._step)

    def _check_timeout(self, now_ns: int) -> None:
        """Give up on a silent spare, without accusing it: silence is not a wrong result."""
        if (
            (outstanding := self._outstanding)
            and now_ns > outstanding.due_ns
            and self._steps_reported > outstanding.due_steps
        ):
            self._rotation.on_timeout(outstanding.spare, self._number)
            self._out_of_sync, self._outstanding = True, None
