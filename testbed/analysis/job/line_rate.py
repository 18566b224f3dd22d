"""The columns that say how a trial ran, and what the simulator found of it at line rate."""

from testbed import journal
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.row import FaultRow, TrialRow
from testbed.columns import PerFault, PerTrial


def describe(trial: journal.Trial) -> TrialRow:
    hosts = trial.hosts.keys()
    rates_bps = (rate_bps for a, b, rate_bps in trial.links.values() if a in hosts or b in hosts)
    return TrialRow(
        {
            PerTrial.simulated: "yes" if trial.simulated else "no",
            PerTrial.rate_gbit: max(rates_bps, default=0) / 1e9 or None,
            PerTrial.line_rate_gbit: trial.line_rate_bps and trial.line_rate_bps / 1e9,
        }
    )


class LineRate:
    def __init__(self, record: Record, job: str | None) -> None:
        self._found = {it.fault: it for it in record.all(journal.AtLineRate) if it.job == job}

    def of_fault(self, fault: InjectedFault) -> FaultRow:
        row = FaultRow()
        if found := self._found.get(fault.start.fault):
            row.set(PerFault.line_rate_stall_ms, found.stall_ms, "stall_ms" in found.censored)
            row.set(PerFault.line_rate_outcome, found.outcome, "outcome" in found.censored)
        return row

    def of_trial(self) -> TrialRow:
        row = TrialRow()
        if found := self._found.get(None):
            row.set(PerTrial.line_rate_goodput, found.goodput)
            row.set(PerTrial.line_rate_outcome, found.outcome, "outcome" in found.censored)
            row.set(PerTrial.line_rate_reason, found.refused)
        return row
