"""One rank of one generation: connect, restore, and train until it is halted.

A hung gloo collective cannot be called off, so each generation has new processes.
"""

import itertools
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import numpy as np

from testbed import journal
from testbed.jobs import gloo
from testbed.jobs.settings import Training, World
from testbed.jobs.spread import Collective, over_rails
from testbed.jobs.train.checkpoints import Checkpoints
from testbed.jobs.train.messages import RankNews, Restored, Snapshot, Stepped
from testbed.jobs.train.model import Model


class Worker:
    def __init__(
        self,
        world: World,
        training: Training,
        rank: int,
        parts: int,
        report: Callable[[RankNews], object],
    ) -> None:
        """`parts` are those of the batch, one for each rank of the whole job."""
        self._world, self._training, self._rank, self._report = world, training, rank, report
        self._own_parts = range(rank, parts, world.ranks)
        self._compute_ns = training.compute_ns * parts // world.ranks
        self._model = Model(world.job.size_bytes, training.state_bytes, parts)
        self._checkpoints = Checkpoints(world, training, rank, report)
        self._restored, self._changing = False, threading.Lock()

    def run(self, snapshot: Snapshot, halt_fd: int) -> None:
        """The process ends when `halt_fd` is closed at its other end."""
        (halter := threading.Thread(target=self._await_halt, args=(halt_fd,), daemon=True)).start()
        with suppress(ConnectionError):  # another rank has gone, which the coordinator will notice
            engine = gloo.connect(self._world, self._rank)
            connected_ns = time.monotonic_ns()
            self._checkpoints.load(snapshot, self._model)
            self._restored = True
            self._report(Restored(connected_ns, time.monotonic_ns()))
            all_reduce = over_rails(self._world, self._rank, engine, self._report)
            for step in itertools.count(self._model.step):
                self._take(step, all_reduce)
        halter.join()

    def _take(self, step: int, all_reduce: Collective) -> None:
        job, ranks, model = self._world.job, self._world.ranks, self._model
        start_ns = time.monotonic_ns()
        gradient = model.gradient(self._own_parts)
        rows = np.zeros((ranks, -(-job.size_bytes // (4 * ranks))), np.float32)
        rows.ravel()[: len(gradient)] = gradient
        time.sleep(max(0, start_ns + self._compute_ns - time.monotonic_ns()) / 1e9)
        total = all_reduce(rows).ravel()[: len(gradient)]
        with self._changing:
            model.descend(total)
        if self._training.checkpoint != "none" and not model.step % self._training.checkpoint_every:
            self._checkpoints.save(model)
        done = journal.Step(time.monotonic_ns(), job.name, self._rank, step, start_ns, ok=False)
        self._report(Stepped(done, model.fingerprint))

    def _await_halt(self, fd: int) -> NoReturn:
        os.read(fd, 1)
        with self._changing:
            if self._restored and self._training.recovery == "elastic":
                self._checkpoints.leave_live(self._model)
            os._exit(0)
