"""One rank's life, the same on every engine: fill, all-reduce, check the sum, report, again.

A rank knows nothing of detectors or routes. Whatever saves it happens beneath its sockets.
"""

import itertools
import os
import time
from collections.abc import Callable

import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

from testbed import journal
from testbed.jobs.settings import World

Buffer = NDArray[np.float32]
AllReduce = Callable[[list[Buffer]], None]
"""Sums one bucket for each rail over all ranks, in place, with every rail busy at once."""

_VALUES = 4096  # small whole numbers, so that sums are exact in whatever order they are taken


class Gradients:
    """Data that differs by rank, position and step, and whose sum each rank can work out alone."""

    def __init__(self, rank: int, ranks: int, size_bytes: int) -> None:
        self._ranks = ranks
        self._own = self._pattern(rank, size_bytes)
        self._total = np.zeros_like(self._own)
        for other in range(ranks):
            self._total += self._pattern(other, size_bytes)
        self.buffer = np.empty_like(self._own)

    @staticmethod
    def _pattern(rank: int, size_bytes: int) -> Buffer:
        draws = default_rng(rank).integers(_VALUES, size=size_bytes // 4, dtype=np.int16)
        return draws.astype(np.float32)

    def fill(self, step: int) -> None:
        np.add(self._own, step % _VALUES, out=self.buffer)

    def is_sum(self, step: int) -> bool:
        return np.array_equal(self.buffer, self._total + self._ranks * (step % _VALUES))


def train(world: World, rank: int, all_reduce: AllReduce) -> None:
    """Until the launcher ends it."""
    reports = journal.Writer(os.open(world.reports, os.O_WRONLY))
    gradients = Gradients(rank, world.ranks, world.job.size_bytes)
    buckets = np.array_split(gradients.buffer, world.rails)
    for step in itertools.count():
        start_ns = time.monotonic_ns()
        gradients.fill(step)
        all_reduce(buckets)
        ok = gradients.is_sum(step)
        reports.write(journal.Step(time.monotonic_ns(), world.job.name, rank, step, start_ns, ok))
