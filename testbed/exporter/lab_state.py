"""The state of one lab that metrics are made from: each port's latest readings, and totals.

Its size grows with the fabric and the jobs, and never with time.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from testbed import journal
from testbed.journal.telemetry import PortReading

_MISSED_READINGS, _GRACE_NS = 3, 10**9

_Reading = TypeVar("_Reading", bound=PortReading)


@dataclass
class Rank:
    """One rank's totals over all its steps."""

    steps: int = 0
    step_ns: int = 0
    compute_ns: int | None = None
    wait_ns: int | None = None

    def add(self, step: journal.Step) -> None:
        self.steps += 1
        self.step_ns += step.t_ns - step.start_ns
        if step.compute_ns is not None:
            self.compute_ns = (self.compute_ns or 0) + step.compute_ns
        if step.wait_ns is not None:
            self.wait_ns = (self.wait_ns or 0) + step.wait_ns


@dataclass
class Job:
    hosts: Sequence[str] = ()
    """The host of each rank. A restore can change them."""
    state: str | None = None
    last_step_ns: int | None = None
    ranks: defaultdict[int, Rank] = field(default_factory=lambda: defaultdict(Rank))


class LabState:
    def __init__(self, interval_ns: int, job_hosts: Mapping[str, Sequence[str]]) -> None:
        """`interval_ns` is how often the ports are read."""
        self._silence_limit_ns = _MISSED_READINGS * interval_ns + _GRACE_NS
        self.counters: dict[tuple[str, str], journal.Counters] = {}
        self.optics: dict[tuple[str, str], journal.Optics] = {}
        self.day_one: dict[tuple[str, str], journal.Optics] = {}
        self.last_reading_ns: dict[str, int] = {}
        self.ecc: dict[str, int] = {}
        self.alarms: Counter[tuple[str, str]] = Counter()
        self.remedies: Counter[tuple[str, str, str]] = Counter()
        self.jobs = defaultdict(Job, {name: Job(hosts) for name, hosts in job_hosts.items()})

    def add(self, event: journal.Event) -> None:
        match event:
            case journal.Counters():
                self.counters[event.node, event.port] = event
            case journal.Optics():
                self.optics[event.node, event.port] = event
                self.day_one.setdefault((event.node, event.port), event)
            case journal.Ecc():
                self.ecc[event.node] = event.corrected
            case journal.Alarm():
                self.alarms[event.method, event.culprit] += 1
            case journal.Remedy():
                self.remedies[event.policy, event.target, event.outcome] += 1
            case journal.Job():
                self.jobs[event.job].state = event.state
            case journal.Restore():
                self.jobs[event.job].hosts = event.hosts
            case journal.Step():
                job = self.jobs[event.job]
                job.ranks[event.rank].add(event)
                job.last_step_ns = max(job.last_step_ns or 0, event.t_ns)
        if isinstance(event, PortReading):
            self.last_reading_ns[event.node] = event.t_ns

    def is_silent(self, node: str, now_ns: int) -> bool:
        """Whether a node has missed too many readings in a row."""
        return now_ns - self.last_reading_ns.get(node, now_ns) > self._silence_limit_ns

    def fresh(self, readings: Iterable[_Reading], now_ns: int) -> list[_Reading]:
        """The readings of the nodes that are not silent."""
        return [reading for reading in readings if not self.is_silent(reading.node, now_ns)]
