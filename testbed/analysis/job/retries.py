"""The retries of a job that runs over RoCE: which fault caused each, and what the lab's rate hid.

At line rate any outage swallows all that is in flight, so nothing follows to draw a NAK, and the
sender waits for its timer. At the lab's rate a short outage can lose a packet or none. The stall is
then only a lower bound, unless the host was told and would have resent at once anyway.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import NamedTuple

from testbed import journal
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.row import FaultRow, TrialRow
from testbed.columns import PerFault, PerTrial
from testbed.spec.responses import RESPONSE_KINDS

_BOUNDED = (PerFault.stall_ms, PerFault.recovery_ms, PerFault.lost_ms, PerFault.timeouts)


def over_roce(trial: journal.Trial, job: str) -> bool:
    return trial.job_transports.get(job, "TCP") != "TCP"


def of_trial(record: Record, job: str) -> TrialRow:
    if record.trial.simulated or not over_roce(record.trial, job):
        return TrialRow()
    latest = {it.host: it for it in record.all(journal.Dropped) if it.job == job}
    bad = sum(it.malformed + it.foreign + it.stale for it in latest.values())
    return TrialRow({PerTrial.bad_packets: bad})


class Suspects(NamedTuple):
    """The faults that may have caused something, each list in order of onset."""

    blamed: list[InjectedFault]
    """Those that the step's delay is blamed on."""
    in_use: list[InjectedFault]


class Retries:
    def __init__(self, record: Record, job: str, suspects_at: Callable[[int], Suspects]) -> None:
        self._applies = over_roce(record.trial, job)
        self._at_line_rate = record.trial.at_line_rate
        response = RESPONSE_KINDS.get(record.trial.response)
        self._tells_hosts = response is not None and response.steers_ranks
        self._counts: dict[int, Counter[str]] = defaultdict(Counter)
        self._last_cause: dict[int, str] = {}
        """Why the last retry in each fault's stall was made. Faults can share a stall."""
        for retry in record.within(journal.Retry):
            if retry.job == job:
                self._attribute(retry, suspects_at(retry.t_ns))

    def _attribute(self, retry: journal.Retry, suspects: Suspects) -> None:
        """A retry counts for one fault: the latest on its NICs, or else the latest to be blamed."""
        faults = [*suspects.in_use, *suspects.blamed]
        on_its_nics = [it for it in faults if not set(retry.links).isdisjoint(it.start.links)]
        for fault in (on_its_nics or faults)[-1:]:
            self._counts[fault.start.fault][retry.cause] += retry.count
            self._last_cause |= {it.start.fault: retry.cause for it in (fault, *suspects.blamed)}

    def add_to(self, row: FaultRow, fault: InjectedFault, *, detected: bool) -> FaultRow:
        """Add the counts to a row that has the job's losses, and mark its lower bounds."""
        if self._applies:
            row.set(PerFault.timeouts, self._counts[fault.start.fault]["timeout"])
            row.set(PerFault.naks, self._counts[fault.start.fault]["nak"])
            exact = self._at_line_rate or (self._tells_hosts and detected)
            if not exact and self._was_spared(row, fault.start):
                row.censor(*_BOUNDED, *[PerFault.failback_ms] * (PerFault.failback_ms in row))
        return row

    def _was_spared(self, row: FaultRow, fault: journal.Fault) -> bool:
        """Whether an outage on the job's links ended without a wait for the timer."""
        in_use = PerFault.in_use in row and row[PerFault.in_use] == "yes"
        unfinished = row[PerFault.outcome] == "died" or PerFault.outcome.name in row.censored
        if unfinished or not in_use or not (fault.effect == "dead" or fault.black_hole):
            return False
        # A host that was told of another fault retries early by luck. A black hole that drew no
        # retry picked none of the job's flows.
        cause = self._last_cause.get(fault.fault)
        return cause != "timeout" and (cause is not None or not fault.black_hole)
