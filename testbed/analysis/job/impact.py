"""The columns that tell what a trial's faults and false alarms cost one job."""

from collections.abc import Mapping

from testbed import journal
from testbed.analysis.job import retries
from testbed.analysis.job.bandwidth import bus_bytes
from testbed.analysis.job.losses import Losses
from testbed.analysis.job.recovery import Recoveries
from testbed.analysis.job.steps import baseline, job_steps
from testbed.analysis.network.meters import Meters
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.row import FaultRow, TrialRow
from testbed.analysis.spans import Spans
from testbed.columns import PerFault, PerTrial
from testbed.spec.retries import NEVER_NS

OUTCOMES = ("no-job", "unaffected", "absorbed", "restarted", "died")
"""A job's outcomes, from best to worst."""


class Impact:
    def __init__(
        self, record: Record, job: str, meters: Meters, held_down: Mapping[str, Spans]
    ) -> None:
        self._record, self.job = record, job
        self.ideal_step_ns = record.trial.jobs[job].get("ideal_step_ns")
        self._recoveries = Recoveries(record, job)
        self.steps = job_steps(record, job)
        self.baseline = base = baseline(record, job)
        self._losses = None
        if base and self.steps:
            self._losses = Losses(record, job, base, self._recoveries, meters, held_down)
            self._retries = retries.Retries(record, job, self._losses.suspects)

    def of_fault(self, fault: InjectedFault, *, detected: bool) -> FaultRow:
        """`detected` is whether an end said down while the fault lasted."""
        if self._losses is None:
            return FaultRow({PerFault.outcome: "no-job"})
        row = self._recoveries.remedied(fault, self.steps) | self._losses.of_fault(fault)
        if row[PerFault.outcome] == "no-job":
            return row
        return self._retries.add_to(row, fault, detected=detected)

    def of_trial(self) -> TrialRow:
        job = self._record.trial.jobs[self.job]
        # Counted by rank, so that a wrong sum shows even in warm-up or in a step that never ended.
        reports = self._record.all(journal.Step)
        wrong = {report.step for report in reports if report.job == self.job and not report.ok}
        done = sum(step.repeats for step in self.steps if step.finished and step.end_ns > 0)
        fates = {step.fate for step in self.steps}
        fate = next((fate for fate in ("died", "restarted") if fate in fates), None)
        row = TrialRow(
            {PerTrial.steps: done, PerTrial.wrong_steps: len(wrong), PerTrial.outcome: "unaffected"}
        )
        row |= self._recoveries.of_trial(self.steps) | retries.of_trial(self._record, self.job)
        if self.ideal_step_ns:
            row.set_ns(PerTrial.ideal_step_ms, self.ideal_step_ns)
        if base := self.baseline:
            row.set_ns(PerTrial.baseline_step_ms, base.median_ns)
            kind = self._record.trial.job_kinds.get(self.job, "allreduce")
            if "size_bytes" in job and (wire_ns := base.median_ns - job.get("compute_ns", 0)) > 0:
                bus_bits = 8 * bus_bytes(kind, job["size_bytes"], job["ranks"])
                row.set(PerTrial.busbw_mbit, 1e3 * bus_bits / wire_ns)
        if self._losses:
            row |= self._losses.of_trial()
        elif self._record.injections:
            # With no baseline, it is not known whether anything was lost.
            row.set(PerTrial.outcome, None)
        return row | TrialRow({PerTrial.outcome: fate} if fate else {})


def describe_transport(trial: journal.Trial, job: str) -> TrialRow:
    row = TrialRow(
        {
            PerTrial.transport: trial.job_transports.get(job, "TCP"),
            PerTrial.pinned: "yes" if job in trial.pinned_jobs else "no",
        }
    )
    if (timeout_ns := trial.jobs[job].get("ack_timeout_ns", NEVER_NS)) != NEVER_NS:
        row.set_ns(PerTrial.ack_timeout_ms, timeout_ns)
        row.set(PerTrial.retry_count, trial.jobs[job].get("retry_count", 0))
    if retries.over_roce(trial, job):
        row.set(PerTrial.retransmit, "adaptive" if job in trial.adaptive_jobs else "fixed")
    return row
