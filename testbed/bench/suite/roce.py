"""The `roce` engine: its pace and CPU, its stalls against the timer, and what `failover` keeps."""

import os
import time
from collections.abc import Generator
from pathlib import Path

import numpy as np

from testbed.analysis.tables import Tables
from testbed.bench.harness import Figure
from testbed.bench.suite.demo import Finding, Findings, flapping, run

_NCCL = {"kind": "allreduce", "engine": "roce", "stall_limit": {"ib_timeout": 20}}


def roce(small: bool) -> Findings:
    yield from _healthy(small)
    if not small:
        yield from _rounding()
        yield from _failover()


def _healthy(small: bool) -> Findings:
    """The CPU is the whole machine's. A short trial's is taken off, to leave out the set-up."""
    ratios, cores = [], []
    for _ in range(1 if small else 5):
        _, set_up_cpu_s, set_up_s = yield from _idle_trial(0.1)
        tables, cpu_s, elapsed_s = yield from _idle_trial(1 if small else 6)
        ratios.append(tables.trials["baseline_step_ms"][0] / tables.trials["ideal_step_ms"][0])
        cores.append((cpu_s - set_up_cpu_s) / (elapsed_s - set_up_s))
    yield Figure("healthy step over ideal, median", float(np.median(ratios)), at_most=1.1)
    yield Figure("healthy step over ideal, worst", max(ratios))
    yield Figure("cores, median", float(np.median(cores)), at_most=1)
    yield Figure("cores, worst", max(cores))


def _idle_trial(duration_s: float) -> Generator[Finding, None, tuple[Tables, float, float]]:
    """The tables of a trial with no fault or detector, and the CPU and time that it took."""
    cpu_s, start_s = _busy_s(), time.monotonic()
    tables = yield from run(
        workload="roce", faults="none", detectors="none", duration=f"{duration_s}s"
    )
    return tables, _busy_s() - cpu_s, time.monotonic() - start_s


def _busy_s() -> float:
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def _rounding() -> Findings:
    """With no response, how far a stall is from its outage rounded up to whole timeouts."""
    steps = []
    for length_ms in (30, 200, 500, 950, 1400):
        flaps = flapping("silent", length_ms, length_ms + 743, 4)
        tables = yield from run(workload="roce", detectors="none", responses="none", **flaps)
        trial, faults = tables.trials.iloc[0], tables.faults
        timeout_ms = trial["ack_timeout_ms"]
        rounded_ms = np.ceil(1000 * faults["duration_s"] / timeout_ms) * timeout_ms
        steps += list((faults["stall_ms"] - rounded_ms) / trial["baseline_step_ms"])
    yield Figure("stall past whole timeouts, least, in steps", min(steps))
    yield Figure("stall past whole timeouts, most, in steps", max(steps), at_most=2)


def _failover() -> Findings:
    """A NIC fails silently under the token, at NCCL's default timeout."""
    settings = {"detectors": "token", "responses": "failover"}
    for topology, rails, size in (("rail-4x8", 8, "768KiB"), ("rail-4x4", 4, "256KiB")):
        kept, stalls = [], []
        for number in range(7):
            link = f"h{number % 4}:rail{number % rails}"
            fault = {"kind": "fail", "at": f"{100 + 37 * number}ms", "link": link, "mode": "silent"}
            workload = _NCCL | {"size": size}
            tables = yield from run(
                topology=topology, workload=workload, faults=fault, duration="3s", **settings
            )
            kept.append(tables.faults["degraded_ratio"][0])
            stalls.append(tables.faults["stall_ms"][0] / tables.trials["baseline_step_ms"][0])
        least = 0.85 if rails == 8 else None
        yield Figure(f"{rails} rails: kept, median", float(np.median(kept)), at_least=least)
        yield Figure(f"{rails} rails: kept, worst", float(np.min(kept)))
        yield Figure(f"{rails} rails: stall in steps, median", float(np.median(stalls)))
        yield Figure(f"{rails} rails: stall in steps, worst", float(np.max(stalls)), at_most=3)
