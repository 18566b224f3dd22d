"""One rank of one generation: it connects, restores the state, and trains until it is halted.

A hung gloo collective cannot be cancelled, so each generation has new processes.
"""

import itertools
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NoReturn

import numpy as np

from testbed import journal
from testbed.jobs.engines import gloo
from testbed.jobs.settings import Training, World
from testbed.jobs.striping import RunCollective, stripe_over_rails
from testbed.jobs.train.accelerator import Accelerator
from testbed.jobs.train.checkpoints import Checkpoints
from testbed.jobs.train.messages import RankReport, Restored, Snapshot, StepDone
from testbed.jobs.train.model import Model
from testbed.jobs.train.rank_checks import RankChecks


class Worker:
    def __init__(
        self,
        world: World,
        training: Training,
        rank: int,
        parts: int,
        accelerator: Accelerator,
        report: Callable[[RankReport], object],
    ) -> None:
        """A batch has `parts` parts: one for each rank that the job started with."""
        self._world, self._training, self._rank, self._report = world, training, rank, report
        self._own_parts = range(rank, parts, world.ranks)
        self._compute_ns = training.compute_ns * parts // world.ranks
        self._model = Model(world.job.size_bytes, training.state_bytes, parts)
        self._checkpoints = Checkpoints(world, training, rank, report)
        self._accelerator = accelerator
        self._checks = RankChecks(training.checks, world.job.hosts[rank], accelerator, report)
        self._restored, self._state_lock = False, threading.Lock()

    def run(self, snapshot: Snapshot, halt: "Connection[Any, Any]") -> None:
        """Train until the other end of `halt` is closed, which ends the process."""
        halt_thread = threading.Thread(target=self._await_halt, args=(halt,), daemon=True)
        halt_thread.start()
        with suppress(ConnectionError):  # another rank has gone, which the coordinator will notice
            communicator = gloo.connect(self._world, self._rank)
            connected_ns = time.monotonic_ns()
            self._checkpoints.stores.load(snapshot, self._model)
            self._restored = True
            self._report(Restored(connected_ns, time.monotonic_ns()))
            self._checks.run_known_answer_test(self._model.step)
            all_reduce = stripe_over_rails(self._world, self._rank, communicator, self._report)
            for step in itertools.count(self._model.step):
                self._run_step(step, all_reduce)
        halt_thread.join()

    def _run_step(self, step: int, all_reduce: RunCollective) -> None:
        job, ranks, model = self._world.job, self._world.ranks, self._model
        start_ns = time.monotonic_ns()
        work = partial(model.gradient, self._own_parts)
        gradient = self._accelerator.gradient(work, self._compute_ns)
        compute_ns = time.monotonic_ns() - start_ns
        self._checks.on_gradient(step, gradient)
        rows = np.zeros((ranks, -(-job.size_bytes // (4 * ranks))), np.float32)
        rows.ravel()[: len(gradient)] = gradient
        entered_ns = time.monotonic_ns()
        total = all_reduce(rows).ravel()[: len(gradient)]
        times_ns = compute_ns, time.monotonic_ns() - entered_ns
        with self._state_lock:
            model.descend(total)
        if not model.step % self._training.checkpoint_every:
            self._checks.run_known_answer_test(model.step)
            if self._training.checkpoint != "none":
                self._checkpoints.save(model)
        done = journal.Step(
            time.monotonic_ns(), job.name, self._rank, step, start_ns, False, *times_ns
        )
        self._report(StepDone(done, model.fingerprint))

    def _await_halt(self, halt: "Connection[Any, Any]") -> NoReturn:
        halt.poll(None)
        keeps_state = self._training.recovery == "elastic" or "cordon" in self._training.remedies
        with self._state_lock:
            if self._restored and keeps_state:
                self._checkpoints.save_live_state(self._model)
            os._exit(0)
