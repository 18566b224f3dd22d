"""The retries of a job that runs over RoCE: which fault caused each, and what the lab's rate hid.

At line rate any outage swallows all that is in flight, so nothing follows to draw a NAK, and the
sender waits for its timer. At the lab's rate a short outage can lose a packet or none. The stall is
then only a lower bound, unless the host was told and would have resent at once anyway.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

from testbed import journal
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.row import FaultRow, TrialRow
from testbed.columns import PerFault, PerTrial
from testbed.spec.responses import RESPONSE_KINDS

_BOUNDED = (PerFault.stall_ms, PerFault.recovery_ms, PerFault.lost_ms, PerFault.timeouts)


def over_roce(trial: journal.Trial, job: str) -> bool:
    return trial.job_transports.get(job, "TCP") != "TCP"


def of_trial(record: Record, job: str) -> TrialRow:
    if not over_roce(record.trial, job):
        return TrialRow()
    latest = {it.host: it for it in record.all(journal.Dropped) if it.job == job}
    bad = sum(it.malformed + it.foreign + it.stale for it in latest.values())
    return TrialRow({PerTrial.bad_packets: bad})


class Retries:
    def __init__(
        self, record: Record, job: str, suspects: Callable[[int], list[InjectedFault]]
    ) -> None:
        """`suspects` gives the faults that were affecting the job at a time, likeliest last."""
        self._applies = over_roce(record.trial, job)
        response = RESPONSE_KINDS.get(record.trial.response)
        self._tells_hosts = response is not None and response.steers_ranks
        self._by_fault: dict[int, list[journal.Retry]] = defaultdict(list)
        for retry in record.within(journal.Retry):
            if retry.job == job and (faults := suspects(retry.t_ns)):
                on_its_nics = [
                    it for it in faults if not set(retry.links).isdisjoint(it.start.links)
                ]
                self._by_fault[(on_its_nics or faults)[-1].start.fault].append(retry)

    def add_to(self, row: FaultRow, fault: InjectedFault, *, detected: bool) -> FaultRow:
        """Add the counts to a row that has the job's losses, and mark its lower bounds."""
        if not self._applies:
            return row
        retries = self._by_fault[fault.start.fault]
        causes = [retry.cause for retry in retries]
        row.set(PerFault.timeouts, causes.count("timeout"))
        row.set(PerFault.naks, causes.count("nak"))
        if self._was_spared(row, fault, causes) and not (self._tells_hosts and detected):
            row.censor(*_BOUNDED)
        return row

    @staticmethod
    def _was_spared(row: FaultRow, fault: InjectedFault, causes: Sequence[str]) -> bool:
        """Whether an outage on the job's links ended without a wait for the timer."""
        is_outage = fault.start.effect == "dead" or fault.start.black_hole
        in_use = PerFault.in_use in row and row[PerFault.in_use] == "yes"
        if not (is_outage and in_use) or row[PerFault.outcome] == "died":
            return False
        # A black hole that drew no retry picked none of the job's flows.
        return causes[-1] == "nak" if causes else not fault.start.black_hole
