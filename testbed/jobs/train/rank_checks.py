"""A rank's part in the health checks. It only measures; the coordinator's `HealthChecks` judge."""

import time
import zlib
from collections.abc import Callable, Collection
from functools import cache, partial

import numpy as np
from numpy.random import default_rng

from testbed.health.hosts.audit import peak
from testbed.jobs.buffers import Buffer
from testbed.jobs.train.accelerator import Accelerator
from testbed.jobs.train.messages import GradientSummary, KnownAnswerResult

_TEST_COUNT, _MATRIX_SIDE = 32, 32


class RankChecks:
    def __init__(
        self,
        checks: Collection[str],
        host: str,
        accelerator: Accelerator,
        report: Callable[[GradientSummary | KnownAnswerResult], object],
    ) -> None:
        self._checks, self._host = checks, host
        self._accelerator, self._report = accelerator, report

    def on_gradient(self, step: int, gradient: Buffer) -> None:
        """Report on a gradient before its all-reduce, so that no update goes unreported."""
        largest, checksum, cpu_ns = 0.0, 0, {}
        if "audit" in self._checks:
            start_ns, largest = time.thread_time_ns(), peak(gradient)
            cpu_ns["audit"] = time.thread_time_ns() - start_ns
        if "shadow" in self._checks:
            start_ns, checksum = time.thread_time_ns(), gradient_checksum(gradient)
            cpu_ns["shadow"] = time.thread_time_ns() - start_ns
        if cpu_ns:
            self._report(GradientSummary(self._host, step, largest, checksum, cpu_ns))

    def run_known_answer_test(self, step: int) -> None:
        if "known-answer" in self._checks:
            start_ns = time.thread_time_ns()
            wrong = sum(
                not np.array_equal(self._accelerator.compute(partial(_squared, matrix)), answer)
                for matrix, answer in _known_answers()
            )
            cpu_ns = time.thread_time_ns() - start_ns
            self._report(KnownAnswerResult(self._host, step, wrong, _TEST_COUNT, cpu_ns))


def gradient_checksum(gradient: Buffer) -> int:
    return zlib.crc32(gradient.data)


def _squared(matrix: Buffer) -> Buffer:
    return (matrix @ matrix).ravel()


@cache
def _known_answers() -> list[tuple[Buffer, Buffer]]:
    """Small integer matrices, each with its square as exact integer arithmetic gives it."""
    matrices = default_rng(0).integers(-9, 10, (_TEST_COUNT, _MATRIX_SIDE, _MATRIX_SIDE))
    return [(m.astype(np.float32), (m @ m).ravel().astype(np.float32)) for m in matrices]
