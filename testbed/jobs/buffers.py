"""The four collectives, as the engines see them, and data with which to check each.

A rank's buffer has a row for each rank, except that all-gather gives only one, and reduce-scatter
gets only one. Columns are independent of each other, so any of them can go over any rail.
"""

import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

from testbed.spec.collectives import Collective

Buffer = NDArray[np.float32]

_VALUES = 4096  # small whole numbers, so that sums are exact in whatever order they are taken


def result_buffer(collective: Collective, rows: Buffer, ranks: int) -> Buffer:
    """Where the collective's result is to go. An all-reduce works in place."""
    if collective.sums and not collective.scatters:
        return rows
    return np.empty((1 if collective.sums else ranks, rows.shape[1]), np.float32)


class Payload:
    """Data that differs by rank, position and step, and whose result a rank can work out alone."""

    def __init__(self, collective: Collective, rank: int, ranks: int, size_bytes: int) -> None:
        height = ranks if collective.sums or collective.scatters else 1
        self._shape = (height, size_bytes // 4 // ranks)
        self._own = self._pattern(rank)
        mine = slice(rank, rank + 1) if collective.scatters else slice(None)
        parts = (self._pattern(other)[mine].copy() for other in range(ranks))
        if collective.sums:
            self._expected, self._terms = sum(parts, start=next(parts)), ranks
        else:
            self._expected, self._terms = np.vstack(list(parts)), 1

    def _pattern(self, rank: int) -> Buffer:
        draws = default_rng(rank).integers(_VALUES, size=self._shape, dtype=np.int16)
        return draws.astype(np.float32)

    def rows(self, step: int) -> Buffer:
        return self._own + np.float32(step % _VALUES)

    def is_result(self, result: Buffer, step: int) -> bool:
        return np.array_equal(result, self._expected + self._terms * (step % _VALUES))
