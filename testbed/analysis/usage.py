"""Whether a job was using the links that a fault hit. If not, its survival proves nothing."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from operator import attrgetter

from testbed import journal
from testbed.analysis.record import Injection, Record
from testbed.analysis.spans import Spans
from testbed.analysis.steps import job_steps

_SECOND_NS = 10**9
_PROBE_BYTES = 64
_OTHER_TRAFFIC = ("elephant", "incast", "saturate")


class Usage:
    def __init__(self, record: Record, job: str, held_down: Mapping[str, Spans]) -> None:
        trial, self._held_down = record.trial, held_down
        self._steps = job_steps(record, job)
        self._own = set(trial.job_links.get(job, trial.links))
        self._rerouted_ns = min(
            (route.t_ns for route in record.all(journal.Route) if route.state == "down"),
            default=record.end_ns,
        )
        loads_ns = [it.onset_ns for it in record.injections if it.start.kind in _OTHER_TRAFFIC]
        self._alone_until_ns = min(loads_ns, default=record.end_ns) if len(trial.jobs) == 1 else -1
        probes = Counter[str]()
        for batch in record.all(journal.Probes):
            probes[batch.link] += len(batch.sent_ns) + len(batch.lost_ns)
        seconds = (trial.warmup_ns + record.end_ns) / _SECOND_NS
        self._probe_bytes = {link: _PROBE_BYTES * n / seconds for link, n in probes.items()}

    def in_use(self, fault: Injection, carried_bytes: int | None) -> bool | None:
        """None for a fault on no link. `carried_bytes` is the traffic in the second before it."""
        links, onset_ns = fault.start.links, fault.onset_ns
        if not links:
            return None
        if not carried_bytes and self._were_held_down(self._own.intersection(links), onset_ns):
            return True  # the job is waiting to have them back
        may_use = not self._own.isdisjoint(links) or self._rerouted_ns < onset_ns
        if carried_bytes is None or not self._took_a_step(onset_ns - _SECOND_NS, onset_ns):
            return may_use  # the links of a job that is hung are idle too
        busy = carried_bytes > 2 * sum(self._probe_bytes.get(link, 0) for link in links)
        return busy and (may_use or onset_ns <= self._alone_until_ns)

    def _were_held_down(self, links: set[str], t_ns: int) -> bool:
        held = (self._held_down[link] for link in links & self._held_down.keys())
        return any(spans.first(t_ns - 1, t_ns) is not None for spans in held)

    def _took_a_step(self, from_ns: int, to_ns: int) -> bool:
        first = bisect_left(self._steps, from_ns, key=attrgetter("start_ns"))
        return any(
            step.finished and step.end_ns <= to_ns for step in self._steps[first : first + 1]
        )
