"""What a spare does under the `shadow` check: it takes the job's steps again, alone.

It computes every rank's gradient in turn, each in a rank's time, and sums them itself. So its state
keeps in step with nothing sent to it but checksums, until it falls behind and loads a checkpoint.
"""

import time
from functools import partial

import numpy as np

from testbed.jobs.settings import Training, World
from testbed.jobs.train.accelerator import Accelerator
from testbed.jobs.train.checkpoints import Places
from testbed.jobs.train.messages import Redo, Redone
from testbed.jobs.train.model import Model
from testbed.jobs.train.rank_checks import digest


class Shadow:
    def __init__(
        self, world: World, training: Training, host: str, accelerator: Accelerator
    ) -> None:
        self._parts, self._compute_ns = world.ranks, training.compute_ns
        self._model = Model(world.job.size_bytes, training.state_bytes, self._parts)
        self._places, self._accelerator = Places(world, training, host), accelerator

    def redo(self, order: Redo) -> Redone:
        start_ns = time.thread_time_ns()
        checksums = self._take(order.claims) if self._catch_up(order) else ()
        return Redone(order.number, checksums, time.thread_time_ns() - start_ns)

    def _catch_up(self, order: Redo) -> bool:
        try:
            if order.snapshot:
                self._places.load(order.snapshot, self._model)
        except ConnectionError:
            return False
        return self._model.step == order.step

    def _take(self, claims: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
        ranks, gradients, checksums = len(claims), [], []
        takes_ns = self._compute_ns * self._parts // ranks
        for rank, claim in enumerate(claims):
            work = partial(self._model.gradient, range(rank, self._parts, ranks))
            gradients.append(self._accelerator.gradient(work, takes_ns))
            tries = [digest(gradients[-1])]
            if tries != [claim]:
                tries.append(digest(self._accelerator.gradient(work, takes_ns)))
            checksums.append(tuple(tries))
        with np.errstate(all="ignore"):  # the weights may be ruined already
            self._model.descend(sum(gradients[1:], start=gradients[0]))
        return tuple(checksums)
