"""Whether a job was using the links that a fault hit. If not, its survival proves nothing."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping
from operator import attrgetter

from testbed import journal
from testbed.analysis.fault_traits import traits_of
from testbed.analysis.job.steps import job_steps
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.spans import Spans

_SECOND_NS = 10**9
_PROBE_BYTES = 64
_JUST_NS = 1_000_000  # a live lab makes the changes of one instant in turn


class Usage:
    def __init__(self, record: Record, job: str, held_down: Mapping[str, Spans]) -> None:
        trial, self._held_down = record.trial, held_down
        self._steps, self._hosts = job_steps(record, job), trial.hosts.keys()
        restores = (it for it in record.within(journal.Restore) if it.job == job)
        self._host_sets = [(-math.inf, trial.job_hosts.get(job, list(trial.hosts)))]
        self._host_sets += [(restore.t_ns, restore.hosts) for restore in restores]
        self._own = set(trial.job_links.get(job, trial.links))
        self._rerouted_ns = record.first_reroute_ns
        loads_ns = [it.onset_ns for it in record.injections if traits_of(it.start).sends_traffic]
        self._alone_until_ns = min(loads_ns, default=record.end_ns) if len(trial.jobs) == 1 else -1
        self._repairs_ns: dict[str, list[int]] = defaultdict(list)
        for change in record.all(journal.Fault):
            for link in change.links if (change.phase, change.effect) == ("end", "dead") else ():
                self._repairs_ns[link].append(change.t_ns)
        probes = Counter[str]()
        for batch in record.all(journal.Probes):
            probes[batch.link] += len(batch.sent_ns) + len(batch.lost_ns)
        seconds = (trial.warmup_ns + record.end_ns) / _SECOND_NS
        self._probe_bytes = {link: _PROBE_BYTES * n / seconds for link, n in probes.items()}

    def in_use(self, fault: InjectedFault, carried_bytes: int | None) -> bool | None:
        """None for a fault with no link or host. `carried_bytes` is from the second before it."""
        links, onset_ns = fault.start.links, fault.onset_ns
        if not links:
            return self.exposure(fault) is not None if self._is_on_a_host(fault) else None
        if not carried_bytes and self._were_out_of_use(self._own.intersection(links), onset_ns):
            return True  # the job is waiting to have them back
        may_use = not self._own.isdisjoint(links) or self._rerouted_ns < onset_ns
        if carried_bytes is None or not self._took_a_step(onset_ns - _SECOND_NS, onset_ns):
            return may_use  # the links of a job that is hung are idle too
        busy = carried_bytes > 2 * sum(self._probe_bytes.get(link, 0) for link in links)
        return busy and (may_use or onset_ns <= self._alone_until_ns)

    def exposure(self, fault: InjectedFault) -> tuple[int, float] | None:
        """When a fault could affect the job. A host fault can only while the host has a rank."""
        if not self._is_on_a_host(fault):
            return fault.onset_ns, fault.repair_ns
        ends_ns = [*(t_ns for t_ns, _ in self._host_sets[1:]), math.inf]
        spans = [
            (max(from_ns, fault.onset_ns), min(to_ns, fault.repair_ns))
            for (from_ns, hosts), to_ns in zip(self._host_sets, ends_ns, strict=True)
            if from_ns <= fault.repair_ns and fault.onset_ns < to_ns
            if not set(hosts).isdisjoint(fault.start.nodes)
        ]
        return (int(spans[0][0]), spans[-1][1]) if spans else None

    def _is_on_a_host(self, fault: InjectedFault) -> bool:
        return not fault.start.links and not self._hosts.isdisjoint(fault.start.nodes)

    def _were_out_of_use(self, links: set[str], t_ns: int) -> bool:
        """Whether any of them was held down until then, or had only just been repaired."""
        for link in links:
            repairs_ns = self._repairs_ns.get(link, [])
            if bisect_left(repairs_ns, t_ns - _JUST_NS) < bisect_left(repairs_ns, t_ns + _JUST_NS):
                return True
        held = (self._held_down[link] for link in links & self._held_down.keys())
        return any(spans.first(t_ns - 1, t_ns) is not None for spans in held)

    def _took_a_step(self, from_ns: int, to_ns: int) -> bool:
        first = bisect_left(self._steps, from_ns, key=attrgetter("start_ns"))
        return any(
            step.finished and step.end_ns <= to_ns for step in self._steps[first : first + 1]
        )
