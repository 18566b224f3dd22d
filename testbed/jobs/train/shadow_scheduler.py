"""The `shadow` check from the coordinator's side: which spare redoes which step. It has no I/O."""

import math
from collections import deque
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from testbed.health.hosts.shadow import arbitrate
from testbed.jobs.settings import Training
from testbed.jobs.train.messages import Finding, Redo, Redone, Snapshot, Start
from testbed.jobs.train.spare_rotation import Rotation

_STEPS_TO_CLEAR = 8
"""Skipped steps are taken to be sound once so many later ones have been."""
MOST_CLAIMS = 4096
"""In steps. A shadow that is further behind must wait for a checkpoint."""
_TO_ANSWER_NS = 5 * 10**9
_STEPS_TO_ANSWER_A_RANK = 8  # redoing a rank's gradient takes the time of two at most


class _Asked(NamedTuple):
    spare: str
    claims: dict[str, int]
    due_ns: int
    due_steps: int
    """The job's own pace is a clock too, and one that slows with a busy machine."""


class Shadowing:
    def __init__(self, training: Training) -> None:
        self._training = training
        self._rota = Rotation(training.spares if "shadow" in training.checks else ())
        self._verified: deque[int] = deque()
        self._number = self._steps_heard = 0

    def begin(self, start: Start, fit: Collection[str]) -> None:
        """Spares are halted with the ranks, so each generation's begins from the same state."""
        self._rota.begin(start.hosts, fit)
        self._step = start.snapshot.step
        self._to_load: Snapshot | None = start.snapshot
        self._claims: dict[int, dict[str, int]] = {}
        self._asked: _Asked | None = None
        self._astray = not self._rota.spare
        """Its state is not the job's, so it must wait for a checkpoint."""
        earlier = [step for step in self._verified if step < self._step]
        self._verified = deque(earlier or [self._step - 1], _STEPS_TO_CLEAR)

    def distrust(self, host: str) -> None:
        if host == self._rota.spare:
            self._astray, self._asked = True, None
        self._rota.distrust(host)

    def on_claims(self, step: int, claims: dict[str, int]) -> None:
        self._steps_heard += 1
        if self._rota.spare:
            self._claims[step] = claims
            if len(self._claims) > MOST_CLAIMS:
                del self._claims[next(iter(self._claims))]

    def next_order(self, latest: Snapshot, now_ns: int, load_ns: int) -> tuple[str, Redo] | None:
        """One at a time, so that a spare which has stopped holds nobody up.

        `load_ns` is how long a checkpoint may take to load.
        """
        self._time_out(now_ns)
        if self._asked or not (spare := self._rota.spare):
            return None
        behind = latest.step - self._step
        if behind >= 0 if self._astray else behind > self._training.checkpoint_every // 2:
            self._step, self._to_load, self._astray = latest.step, latest, False
            self._claims = {step: its for step, its in self._claims.items() if step >= self._step}
        if self._astray or self._step not in self._claims:
            return None
        claims = self._claims[self._step]
        due_ns = now_ns + _TO_ANSWER_NS + (2 * load_ns if self._to_load else 0)
        due_steps = self._steps_heard + _STEPS_TO_ANSWER_A_RANK * len(claims)
        self._asked, self._number = _Asked(spare, claims, due_ns, due_steps), self._number + 1
        order = Redo(self._number, self._step, tuple(claims.values()), self._to_load)
        self._to_load = None
        return spare, order

    def on_redone(self, redone: Redone) -> list[Finding]:
        if not self._asked or redone.number != self._number:
            self._rota.on_late_answer(redone.number)
            return []
        spare, claims = self._asked.spare, self._asked.claims
        step, since = self._step, self._first_unverified
        self._claims.pop(step, None)
        accused = arbitrate(spare, claims, redone.checksums) if redone.checksums else {}
        self._step, self._asked = step + 1, None
        self._astray = bool(accused) or not redone.checksums
        if not self._astray:
            self._verified.append(step)
        return [
            Finding("shadow", host, evidence, step, None if host == spare else since)
            for host, evidence in accused.items()
        ]

    @property
    def sound_before(self) -> float:
        """It will cast no doubt on any earlier step."""
        return self._first_unverified if self._rota.spare else math.inf

    @property
    def _first_unverified(self) -> int:
        steps = pairwise([*self._verified, self._step])
        return next((step + 1 for step, after in steps if after != step + 1), self._step)

    def _time_out(self, now_ns: int) -> None:
        """Silence is no evidence of wrong results, so nobody is accused."""
        if (asked := self._asked) and now_ns > asked.due_ns and self._steps_heard > asked.due_steps:
            self._rota.on_silence(asked.spare, self._number)
            self._astray, self._asked = True, None
