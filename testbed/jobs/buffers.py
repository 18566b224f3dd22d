"""The buffers that collectives work on, and test data whose correct result each rank can compute.

A rank's buffer has a row for each rank, except that an all-gather's input and a reduce-scatter's
result have only one. Columns are independent, so any column can travel over any rail.
"""

import numpy as np
from numpy.random import default_rng
from numpy.typing import NDArray

from testbed.spec.collectives import Collective

Buffer = NDArray[np.float32]

_VALUES = 4096  # small whole numbers, so that sums are exact in whatever order they are taken


def result_shape(collective: Collective, width: int, ranks: int) -> tuple[int, int] | None:
    """The shape of the collective's result, or None for an all-reduce, which works in place."""
    if collective.sums and not collective.scatters:
        return None
    return 1 if collective.sums else ranks, width


def result_buffer(collective: Collective, rows: Buffer, ranks: int) -> Buffer:
    """The buffer that receives the collective's result."""
    shape = result_shape(collective, rows.shape[1], ranks)
    return np.empty(shape, np.float32) if shape else rows


class Payload:
    """Data that differs by rank, position and step, so that a stale or misplaced value shows."""

    def __init__(self, collective: Collective, rank: int, ranks: int, size_bytes: int) -> None:
        height = ranks if collective.sums or collective.scatters else 1
        self._shape = (height, size_bytes // 4 // ranks)
        self._own = self._pattern(rank)
        own_rows = slice(rank, rank + 1) if collective.scatters else slice(None)
        parts = (self._pattern(other)[own_rows].copy() for other in range(ranks))
        if collective.sums:
            self._expected, self._terms = sum(parts, start=next(parts)), ranks
        else:
            self._expected, self._terms = np.vstack(list(parts)), 1

    def _pattern(self, rank: int) -> Buffer:
        draws = default_rng(rank).integers(_VALUES, size=self._shape, dtype=np.int16)
        return draws.astype(np.float32)

    def rows(self, step: int) -> Buffer:
        """This rank's input to the collective in this step."""
        return self._own + np.float32(step % _VALUES)

    def is_correct(self, result: Buffer, step: int) -> bool:
        return np.array_equal(result, self._expected + self._terms * (step % _VALUES))
