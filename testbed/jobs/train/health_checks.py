"""Puts what the hosts report before the rules, and journals the alarms and what they cost.

It is told neither of faults nor of whether a step was right.
"""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from testbed import journal
from testbed.health.hosts.audit import Audit
from testbed.health.hosts.ecc import EccTrend
from testbed.health.hosts.stragglers import Stragglers, Timing
from testbed.jobs.settings import Training
from testbed.jobs.train.messages import (
    Computed,
    Counted,
    Evidence,
    Finding,
    Redone,
    Start,
    Tested,
)
from testbed.jobs.train.shadow_scheduler import Shadowing

_FLUSH_NS = 200_000_000
_QUIET_NS = 3 * 10**9  # an alarm is raised again only after its cause has been away for this long


class Inspector:
    def __init__(
        self, training: Training, first: Start, write: Callable[[journal.Event], object]
    ) -> None:
        self._checks, self._parts, self._write = training.checks, len(first.hosts), write
        self._audit, self._ecc, self.shadowing = Audit(), EccTrend(), Shadowing(training)
        self._passed: dict[str, int] = {}
        """The step before which each host last knew its answers."""
        self._found_ns: dict[tuple[str, str], int] = {}
        self._cpu_ns, self._flushed_ns = Counter[str](), 0
        self.begin(first)

    def begin(self, start: Start, fit: Collection[str] = ()) -> None:
        """`fit` are those that the roll call found so, if there was one."""
        self._hosts, step = start.hosts, start.snapshot.step
        shares = (range(rank, self._parts, len(start.hosts)) for rank in range(len(start.hosts)))
        self._stragglers = Stragglers(dict(zip(start.hosts, map(len, shares), strict=True)))
        self._timings: dict[int, dict[str, Timing]] = defaultdict(dict)
        self._computed: dict[int, dict[str, Computed]] = defaultdict(dict)
        self._passed = {host: min(step, self._passed.get(host, step)) for host in start.hosts}
        self._audit.on_restore(step)
        self.shadowing.begin(start, fit)
        # Corruption is news again, since the state may have been put right.
        self._found_ns = {k: t for k, t in self._found_ns.items() if k[0] in ("straggler", "ecc")}

    @property
    def sound_before(self) -> float:
        """No check will cast doubt on an earlier step. An audit's comes before any checkpoint."""
        tested = min(self._passed.values()) if "known-answer" in self._checks else math.inf
        return min(tested, self.shadowing.sound_before)

    def hear(self, news: Evidence | journal.Step) -> list[Finding]:
        """Returns the findings that are new."""
        match news:
            case journal.Step():
                findings = self._on_step(news)
            case Computed():
                findings = self._on_computed(news)
            case Tested():
                findings = self._on_tested(news)
            case Counted():
                findings = self._on_counted(news)
            case Redone():
                with self._charging("shadow", news.cpu_ns):
                    findings = self.shadowing.on_redone(news)
        now_ns = time.monotonic_ns()
        if now_ns > self._flushed_ns + _FLUSH_NS:
            self._flush(now_ns)
        return [finding for finding in findings if self._raise(finding, now_ns)]

    def _on_step(self, step: journal.Step) -> list[Finding]:
        if "straggler" not in self._checks:
            return []
        with self._charging("straggler"):
            timings = self._timings[step.step]
            timings[self._hosts[step.rank]] = Timing(step.compute_ns or 0, step.wait_ns or 0)
            if len(timings) < len(self._hosts):
                return []
            accused = self._stragglers.on_step(self._timings.pop(step.step))
        return [Finding("straggler", *charge, step.step) for charge in accused.items()]

    def _on_computed(self, computed: Computed) -> list[Finding]:
        self._cpu_ns.update(computed.cpu_ns)
        (ranks := self._computed[step := computed.step])[computed.host] = computed
        if len(ranks) < len(self._hosts):
            return []
        del self._computed[step]
        self.shadowing.on_claims(step, {host: ranks[host].checksum for host in self._hosts})
        if "audit" not in self._checks:
            return []
        with self._charging("audit"):
            accused = self._audit.on_step(step, {host: it.peak for host, it in ranks.items()})
        return [Finding("audit", *charge, step, corrupts_from=step) for charge in accused.items()]

    def _on_tested(self, test: Tested) -> list[Finding]:
        self._cpu_ns["known-answer"] += test.cpu_ns
        if not test.wrong:
            self._passed[test.host] = test.step
            return []
        evidence = f"got {test.wrong} of {test.asked} known answers wrong"
        return [Finding("known-answer", test.host, evidence, test.step, self._passed[test.host])]

    def _on_counted(self, counted: Counted) -> list[Finding]:
        self._write(counted.reading)
        with self._charging("ecc", counted.cpu_ns):
            accused = self._ecc.on_reading(counted.reading)
        return [Finding("ecc", *charge) for charge in accused.items()]

    def _raise(self, finding: Finding, now_ns: int) -> bool:
        method, culprit, evidence, step, _ = finding
        self.shadowing.distrust(culprit)
        last_ns, self._found_ns[method, culprit] = self._found_ns.get((method, culprit)), now_ns
        if is_news := last_ns is None or now_ns > last_ns + _QUIET_NS:
            self._write(journal.Alarm(now_ns, method, culprit, evidence, step))
        return is_news

    @contextmanager
    def _charging(self, method: str, hosts_cpu_ns: int = 0) -> Iterator[None]:
        start_ns = time.thread_time_ns()
        yield
        self._cpu_ns[method] += hosts_cpu_ns + time.thread_time_ns() - start_ns

    def _flush(self, now_ns: int) -> None:
        for method, cpu_ns in self._cpu_ns.items():
            self._write(journal.Overhead(now_ns, method, cpu_ns))
        self._cpu_ns, self._flushed_ns = Counter(), now_ns
