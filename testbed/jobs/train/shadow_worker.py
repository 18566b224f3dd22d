"""A spare's side of the `shadow` check: it recomputes the job's steps by itself.

It computes every rank's gradient in turn, each taking as long as on the rank, and sums them. So its
state follows the job's although it is sent only checksums. If it falls behind, it loads a
checkpoint.
"""

import time
from functools import partial

import numpy as np

from testbed.jobs.settings import Training, World
from testbed.jobs.train.accelerator import Accelerator
from testbed.jobs.train.checkpoints import ShardStores
from testbed.jobs.train.messages import Recompute, Recomputed
from testbed.jobs.train.model import Model
from testbed.jobs.train.rank_checks import gradient_checksum


class ShadowWorker:
    def __init__(
        self, world: World, training: Training, host: str, accelerator: Accelerator
    ) -> None:
        self._parts, self._compute_ns = world.ranks, training.compute_ns
        self._model = Model(world.job.size_bytes, training.state_bytes, self._parts)
        self._stores, self._accelerator = ShardStores(world, training, host), accelerator

    def recompute(self, request: Recompute) -> Recomputed:
        start_ns = time.thread_time_ns()
        checksums = self._run_step(request.rank_checksums) if self._catch_up(request) else ()
        return Recomputed(request.number, checksums, time.thread_time_ns() - start_ns)

    def _catch_up(self, request: Recompute) -> bool:
        """Load the request's snapshot, if any. Returns whether the model is at the right step."""
        try:
            if request.snapshot:
                self._stores.load(request.snapshot, self._model)
        except ConnectionError:
            return False
        return self._model.step == request.step

    def _run_step(self, rank_checksums: tuple[int, ...]) -> tuple[tuple[int, ...], ...]:
        """Compute each rank's gradient, and a second time if it differs from the rank's."""
        ranks, gradients, checksums = len(rank_checksums), [], []
        duration_ns = self._compute_ns * self._parts // ranks
        for rank, reported in enumerate(rank_checksums):
            work = partial(self._model.gradient, range(rank, self._parts, ranks))
            gradients.append(self._accelerator.gradient(work, duration_ns))
            attempts = [gradient_checksum(gradients[-1])]
            if attempts != [reported]:
                attempts.append(gradient_checksum(self._accelerator.gradient(work, duration_ns)))
            checksums.append(tuple(attempts))
        with np.errstate(all="ignore"):  # the weights may be ruined already
            self._model.descend(sum(gradients[1:], start=gradients[0]))
        return tuple(checksums)
