"""What the ports' queues dropped and marked: during each fault, and in a whole trial."""

from bisect import bisect_left
from collections import defaultdict

from testbed import journal
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.row import Row


class Queues:
    def __init__(self, record: Record) -> None:
        self._end_ns = record.end_ns
        self._samples: dict[str, list[journal.Traffic]] = defaultdict(list)
        for sample in record.all(journal.Traffic):
            for link in sample.sent_bytes:
                self._samples[link].append(sample)

    def of_fault(self, fault: InjectedFault) -> Row:
        """The queues of a dead link are not counted at its repair."""
        links, until_ns = fault.start.links, min(fault.repair_ns, self._end_ns)
        before, after = self._totals(links, fault.onset_ns), self._totals(links, until_ns)
        if fault.start.effect == "dead" or not (before and after):
            return Row()
        return Row({column: after[column] - before[column] for column in after})

    def of_trial(self) -> Row:
        return Row({**self._totals(list(self._samples), self._end_ns)})

    def _totals(self, links: list[str], t_ns: float) -> dict[str, int]:
        """By each link's first count from `t_ns` on. Empty if a link has none."""
        drops = marks = 0
        for link in links:
            samples = self._samples.get(link, [])
            if (index := bisect_left(samples, t_ns, key=lambda s: s.t_ns)) == len(samples):
                return {}
            drops += sum(samples[index].drops.get(link, ()))
            marks += sum(samples[index].marks.get(link, ()))
        return {"queue_drops": drops, "ecn_marks": marks} if links else {}
