"""What the ports' queues dropped and marked: during each fault, and in a whole trial."""

from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

from testbed import journal
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.row import FaultRow, TrialRow
from testbed.columns import PerFault, PerTrial


class _Totals(NamedTuple):
    drops: int
    marks: int


class Queues:
    def __init__(self, record: Record) -> None:
        self._end_ns = record.end_ns
        self._samples: dict[str, list[journal.Traffic]] = defaultdict(list)
        for sample in () if record.trial.simulated else record.all(journal.Traffic):
            for link in sample.sent_bytes:
                self._samples[link].append(sample)

    def of_fault(self, fault: InjectedFault) -> FaultRow:
        """The queues of a dead link are not counted at its repair."""
        if fault.start.effect == "dead":
            return FaultRow()
        links, until_ns = fault.start.links, min(fault.repair_ns, self._end_ns)
        before, after = self._totals(links, fault.onset_ns), self._totals(links, until_ns)
        if before is None or after is None:
            return FaultRow()
        drops, marks = after.drops - before.drops, after.marks - before.marks
        return FaultRow({PerFault.queue_drops: drops, PerFault.ecn_marks: marks})

    def of_trial(self) -> TrialRow:
        if (totals := self._totals(list(self._samples), self._end_ns)) is None:
            return TrialRow()
        return TrialRow({PerTrial.queue_drops: totals.drops, PerTrial.ecn_marks: totals.marks})

    def _totals(self, links: list[str], t_ns: float) -> _Totals | None:
        """The sum of each link's first sample at or after `t_ns`. None if a link has no sample."""
        drops = marks = 0
        for link in links:
            samples = self._samples.get(link, [])
            if (index := bisect_left(samples, t_ns, key=lambda s: s.t_ns)) == len(samples):
                return None
            drops += sum(samples[index].drops.get(link, ()))
            marks += sum(samples[index].marks.get(link, ()))
        return _Totals(drops, marks) if links else None
