"""What the lab's meters read: traffic on links, gaps in the stream, and the detector's cost."""

from bisect import bisect_left
from collections import defaultdict
from operator import itemgetter

from testbed import journal
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.row import FaultRow, TrialRow
from testbed.columns import PerFault, PerTrial

_SECOND_NS = 10**9
_TIME = itemgetter(0)


class Meters:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._gaps = {gap.fault: gap for gap in record.all(journal.Gap)}
        self._counts: dict[str, list[tuple[int, tuple[int, int]]]] = defaultdict(list)
        for sample in record.all(journal.Traffic):
            for link, sent in sample.sent_bytes.items():
                self._counts[link].append((sample.t_ns, sent))

    def carried_bytes(self, fault: InjectedFault) -> int | None:
        """What the fault's links carried in the second before it, if they were counted."""
        links = fault.start.links
        carried = 0
        for link in links:
            if not self._counts[link]:
                return None
            carried += sum(self._nearest(link, fault.onset_ns))
            carried -= sum(self._nearest(link, fault.onset_ns - _SECOND_NS))
        return carried if links else None

    def of_fault(self, fault: InjectedFault) -> FaultRow:
        row = FaultRow({PerFault.carried_bytes: self.carried_bytes(fault)})
        if gap := self._gaps.get(fault.start.fault):
            row.set_ns(
                PerFault.outage_ms, min(gap.t_ns, self._record.end_ns) - gap.start_ns, gap.open
            )
        return row

    def of_trial(self) -> TrialRow:
        costs = self._record.all(journal.Cost)
        costs = costs[max(0, bisect_left(costs, 0, key=lambda cost: cost.t_ns) - 1) :]
        if len(costs) < 2:
            return TrialRow()
        first, last, links = costs[0], costs[-1], self._record.trial.links.values()
        seconds = (last.t_ns - first.t_ns) / 1e9
        capacity_bits = 2 * sum(rate_bps for _, _, rate_bps in links) * seconds
        return TrialRow(
            {
                PerTrial.detector_cpu: (last.cpu_ns - first.cpu_ns) / 1e9 / seconds,
                PerTrial.detector_fps: (last.frames - first.frames) / len(links) / seconds,
                PerTrial.detector_share: 8 * (last.sent_bytes - first.sent_bytes) / capacity_bits,
            }
        )

    def busiest_in_warmup(self, job: str) -> float | None:
        """The share of its rate that the busiest direction of any of the job's links carried."""
        shares, trial = [], self._record.trial
        used = set(trial.job_links.get(job, trial.links))
        for link, (_, _, rate_bps) in trial.links.items():
            warmup = [count for count in self._counts[link] if count[0] < 0]
            if link in used and len(warmup) >= 2:
                (from_ns, first), (to_ns, last) = warmup[0], warmup[-1]
                most = max(after - before for before, after in zip(first, last, strict=True))
                shares.append(8e9 * most / (to_ns - from_ns) / rate_bps)
        return max(shares, default=None)

    def _nearest(self, link: str, t_ns: int) -> tuple[int, int]:
        counts = self._counts[link]
        index = bisect_left(counts, t_ns, key=_TIME)
        before, after = counts[max(0, index - 1)], counts[min(index, len(counts) - 1)]
        return before[1] if t_ns - before[0] <= after[0] - t_ns else after[1]
