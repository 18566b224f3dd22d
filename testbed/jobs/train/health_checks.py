"""Applies the health checks to the hosts' reports, and journals their alarms and CPU cost.

The checks are told nothing about faults, nor whether a step's result was right.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import assert_never

from testbed import journal
from testbed.health.hosts.audit import Audit
from testbed.health.hosts.ecc import EccTrend
from testbed.health.hosts.stragglers import Stragglers, Timing
from testbed.jobs.settings import Training
from testbed.jobs.train.messages import (
    EccReading,
    Evidence,
    Finding,
    GradientSummary,
    KnownAnswerResult,
    Recomputed,
    Start,
)
from testbed.jobs.train.shadow_scheduler import ShadowScheduler

_FLUSH_NS = 200_000_000
_QUIET_NS = 3 * 10**9  # an alarm is raised again only after its cause has been away for this long


class HealthChecks:
    def __init__(
        self, training: Training, first: Start, write: Callable[[journal.Event], object]
    ) -> None:
        self._checks, self._parts, self._write = training.checks, len(first.hosts), write
        self._audit = Audit()
        self._ecc = EccTrend()
        self.shadow_scheduler = ShadowScheduler(training)
        self._last_passed: dict[str, int] = {}
        """For each host, the step before which it last passed the known-answer test."""
        self._found_ns: dict[tuple[str, str], int] = {}
        self._cpu_ns, self._flushed_ns = Counter[str](), 0
        self.begin(first)

    def begin(self, start: Start, fit: Collection[str] = ()) -> None:
        """Start a generation. `fit` are the hosts that passed its roll call, if there was one."""
        self._hosts, step = start.hosts, start.snapshot.step
        shares = (range(rank, self._parts, len(start.hosts)) for rank in range(len(start.hosts)))
        self._stragglers = Stragglers(dict(zip(start.hosts, map(len, shares), strict=True)))
        self._timings: dict[int, dict[str, Timing]] = defaultdict(dict)
        self._gradients: dict[int, dict[str, GradientSummary]] = defaultdict(dict)
        self._last_passed = {
            host: min(step, self._last_passed.get(host, step)) for host in start.hosts
        }
        self._audit.on_restore(step)
        self.shadow_scheduler.begin(start, fit)
        # The state may have been repaired, so further corruption raises a new alarm.
        self._found_ns = {k: t for k, t in self._found_ns.items() if k[0] in ("straggler", "ecc")}

    @property
    def trusted_before(self) -> float:
        """The step before which no check will raise any more doubts.

        The audit does not limit it, since the audit judges a step before any checkpoint includes
        it.
        """
        tested = min(self._last_passed.values()) if "known-answer" in self._checks else math.inf
        return min(tested, self.shadow_scheduler.trusted_before)

    def on_report(self, report: Evidence | journal.Step) -> list[Finding]:
        """Run the checks that use this report, and return their new findings."""
        match report:
            case journal.Step():
                findings = self._on_step(report)
            case GradientSummary():
                findings = self._on_gradient(report)
            case KnownAnswerResult():
                findings = self._on_known_answers(report)
            case EccReading():
                findings = self._on_ecc(report)
            case Recomputed():
                with self._counting_cpu("shadow", report.cpu_ns):
                    findings = self.shadow_scheduler.on_recomputed(report)
            case _:
                assert_never(report)
        now_ns = time.monotonic_ns()
        if now_ns > self._flushed_ns + _FLUSH_NS:
            self._journal_overhead(now_ns)
        return [finding for finding in findings if self._raise_alarm(finding, now_ns)]

    def _on_step(self, step: journal.Step) -> list[Finding]:
        if "straggler" not in self._checks:
            return []
        with self._counting_cpu("straggler"):
            timings = self._timings[step.step]
            timings[self._hosts[step.rank]] = Timing(step.compute_ns or 0, step.wait_ns or 0)
            if len(timings) < len(self._hosts):
                return []
            accused = self._stragglers.on_step(self._timings.pop(step.step))
        return [Finding("straggler", *accusation, step.step) for accusation in accused.items()]

    def _on_gradient(self, gradient: GradientSummary) -> list[Finding]:
        self._cpu_ns.update(gradient.cpu_ns)
        (ranks := self._gradients[step := gradient.step])[gradient.host] = gradient
        if len(ranks) < len(self._hosts):
            return []
        del self._gradients[step]
        self.shadow_scheduler.on_checksums(
            step, {host: ranks[host].checksum for host in self._hosts}
        )
        if "audit" not in self._checks:
            return []
        with self._counting_cpu("audit"):
            accused = self._audit.on_step(
                step, {host: summary.peak for host, summary in ranks.items()}
            )
        return [
            Finding("audit", *accusation, step, corrupts_from=step)
            for accusation in accused.items()
        ]

    def _on_known_answers(self, test: KnownAnswerResult) -> list[Finding]:
        self._cpu_ns["known-answer"] += test.cpu_ns
        if not test.wrong:
            self._last_passed[test.host] = test.step
            return []
        evidence = f"got {test.wrong} of {test.asked} known answers wrong"
        return [
            Finding("known-answer", test.host, evidence, test.step, self._last_passed[test.host])
        ]

    def _on_ecc(self, ecc: EccReading) -> list[Finding]:
        self._write(ecc.reading)
        with self._counting_cpu("ecc", ecc.cpu_ns):
            accused = self._ecc.on_reading(ecc.reading)
        return [Finding("ecc", *accusation) for accusation in accused.items()]

    def _raise_alarm(self, finding: Finding, now_ns: int) -> bool:
        """Journal an alarm unless it repeats a recent one. Returns whether it was new."""
        method, culprit, evidence, step, _ = finding
        self.shadow_scheduler.distrust(culprit)
        last_ns, self._found_ns[method, culprit] = self._found_ns.get((method, culprit)), now_ns
        if is_new := last_ns is None or now_ns > last_ns + _QUIET_NS:
            self._write(journal.Alarm(now_ns, method, culprit, evidence, step))
        return is_new

    @contextmanager
    def _counting_cpu(self, method: str, hosts_cpu_ns: int = 0) -> Iterator[None]:
        start_ns = time.thread_time_ns()
        yield
        self._cpu_ns[method] += hosts_cpu_ns + time.thread_time_ns() - start_ns

    def _journal_overhead(self, now_ns: int) -> None:
        for method, cpu_ns in self._cpu_ns.items():
            self._write(journal.Overhead(now_ns, method, cpu_ns))
        self._cpu_ns, self._flushed_ns = Counter(), now_ns
