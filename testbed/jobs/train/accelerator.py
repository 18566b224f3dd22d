"""A model of a host's accelerator. Everything that a training job computes passes through it.

Only this module reads the host's injected defects. Its callers see results, times and an error
counter.
"""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.random import Generator, default_rng

from testbed.jobs.buffers import Buffer
from testbed.runtime.gpu_defects import Defect, Defects

_WRONG_ELEMENTS, _WRONG_BY = 64, 0.05  # one tile of a result, by this much of a typical element
_HEALTHY_ERRORS_PER_S = 0.2


class Accelerator:
    def __init__(self, defects: Defects) -> None:
        self._defects = defects

    def compute(self, work: Callable[[], Buffer], duration_ns: int = 0) -> Buffer:
        """Run `work`, sleep for the rest of `duration_ns`, and apply any compute defect."""
        start_ns, cpu_ns = time.monotonic_ns(), time.thread_time_ns()
        result = work()
        busy_ns = float(max(duration_ns, time.thread_time_ns() - cpu_ns))
        for _, defect in self._defects.present("straggler"):
            busy_ns *= defect.amount
        if (left_ns := start_ns + busy_ns - time.monotonic_ns()) > 0:
            time.sleep(left_ns / 1e9)
        for _, rng in self._triggered("miscompute"):
            tile = result[rng.integers(max(1, len(result) - _WRONG_ELEMENTS)) :][:_WRONG_ELEMENTS]
            with np.errstate(all="ignore"):  # the weights may be ruined already
                tile += _WRONG_BY * np.abs(result).mean() * rng.standard_normal(len(tile))
        return result

    def gradient(self, work: Callable[[], Buffer], duration_ns: int = 0) -> Buffer:
        """As `compute`, but memory defects can also corrupt the result."""
        result = self.compute(work, duration_ns)
        for defect, rng in self._triggered("bit-flip", "nan"):
            element = rng.integers(len(result))
            if defect.kind == "nan":
                result[element] = np.nan
            else:
                result.view(np.uint32)[element] ^= np.uint32(1 << int(defect.amount))
        return result

    def _triggered(self, *kinds: str) -> Iterator[tuple[Defect, Generator]]:
        """The defects of these kinds that affect this call, each with its random stream."""
        for slot, defect in self._defects.present(*kinds):
            uses = self._defects.use(slot)
            if defect.ratio or not uses:
                rng = default_rng([defect.seed, uses])
                if rng.random() < (defect.ratio or 1):
                    yield defect, rng


class EccCounter:
    """The count of memory errors that an accelerator has corrected, as a Poisson process."""

    def __init__(self, defects: Defects, seed: int | Sequence[int], now_ns: int) -> None:
        self._defects, self._rng = defects, default_rng(seed)
        self._read_ns, self._corrected = now_ns, 0

    def read(self, now_ns: int) -> int:
        expected = _HEALTHY_ERRORS_PER_S * (now_ns - self._read_ns) / 1e9
        for _, defect in self._defects.present("ecc"):
            from_s, to_s = (max(0, t - defect.onset_ns) / 1e9 for t in (self._read_ns, now_ns))
            expected += defect.amount * (to_s**2 - from_s**2) / 2
        self._read_ns = now_ns
        self._corrected += int(self._rng.poisson(expected))
        return self._corrected
