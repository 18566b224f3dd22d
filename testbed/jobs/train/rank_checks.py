"""A rank's part in the checks. It only measures: the coordinator's inspector judges."""

import time
import zlib
from collections.abc import Callable, Collection
from functools import cache, partial

import numpy as np
from numpy.random import default_rng

from testbed.health.hosts.audit import peak
from testbed.jobs.buffers import Buffer
from testbed.jobs.train.accelerator import Accelerator
from testbed.jobs.train.messages import Computed, Tested

_QUESTIONS, _SIDE = 32, 32


class SelfCheck:
    def __init__(
        self,
        checks: Collection[str],
        host: str,
        accelerator: Accelerator,
        report: Callable[[Computed | Tested], object],
    ) -> None:
        self._checks, self._host = checks, host
        self._accelerator, self._report = accelerator, report

    def on_gradient(self, step: int, gradient: Buffer) -> None:
        """Before the all-reduce, so that no state exists whose gradients are yet to be told of."""
        size, checksum, cpu_ns = 0.0, 0, {}
        if "audit" in self._checks:
            start_ns, size = time.thread_time_ns(), peak(gradient)
            cpu_ns["audit"] = time.thread_time_ns() - start_ns
        if "shadow" in self._checks:
            start_ns, checksum = time.thread_time_ns(), digest(gradient)
            cpu_ns["shadow"] = time.thread_time_ns() - start_ns
        if cpu_ns:
            self._report(Computed(self._host, step, size, checksum, cpu_ns))

    def answer_questions(self, step: int) -> None:
        if "known-answer" in self._checks:
            start_ns = time.thread_time_ns()
            wrong = sum(
                not np.array_equal(self._accelerator.compute(partial(_squared, matrix)), answer)
                for matrix, answer in _questions()
            )
            cpu_ns = time.thread_time_ns() - start_ns
            self._report(Tested(self._host, step, wrong, _QUESTIONS, cpu_ns))


def digest(gradient: Buffer) -> int:
    return zlib.crc32(gradient.data)


def _squared(matrix: Buffer) -> Buffer:
    return (matrix @ matrix).ravel()


@cache
def _questions() -> list[tuple[Buffer, Buffer]]:
    """Matrices of small whole numbers, whose squares integer arithmetic gives exactly."""
    matrices = default_rng(0).integers(-9, 10, (_QUESTIONS, _SIDE, _SIDE))
    return [(it.astype(np.float32), (it @ it).ravel().astype(np.float32)) for it in matrices]
