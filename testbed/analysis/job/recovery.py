"""What became of a job that hung: where the time to recover went, or why it never did."""

import math
import statistics
from bisect import bisect_left
from operator import attrgetter

from testbed import journal
from testbed.analysis.job.steps import JobStep
from testbed.analysis.network.cabling import can_all_meet
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.row import FaultRow, TrialRow
from testbed.columns import PerFault, PerTrial


class Recoveries:
    def __init__(self, record: Record, job: str) -> None:
        self._record, self._job = record, job
        self.restores = [event for event in record.within(journal.Restore) if event.job == job]
        self._commits = [event for event in record.within(journal.Checkpoint) if event.job == job]
        self._trains = record.trial.job_kinds.get(job) == "train"

    def break_down(self, onset_ns: int, hung: JobStep, past: JobStep) -> FaultRow:
        """The four parts of a recovery, which ends with `past`: the first step of new work."""
        row = FaultRow()
        index = bisect_left(self.restores, hung.end_ns, key=lambda restore: restore.t_ns)
        if index < len(self.restores):
            restore = self.restores[index]
            ends_ns = {
                PerFault.notice_ms: hung.end_ns,
                PerFault.regroup_ms: restore.start_ns,
                PerFault.restore_ms: restore.t_ns,
                PerFault.redo_ms: past.end_ns,
            }
            row.set_parts(onset_ns, ends_ns)
            if not past.finished:
                row.censor(PerFault.redo_ms)
            row.set(PerFault.lost_steps, max(0, hung.number - restore.step))
        return row

    def remedied(self, fault: InjectedFault, steps: list[JobStep]) -> FaultRow:
        """The steps that remedies on the fault's host undid."""
        restores = self.restores_after_remedies(fault)
        lost_steps = sum(_undone(restore, steps) for restore in restores)
        return FaultRow({PerFault.lost_steps: lost_steps} if restores else {})

    def restores_after_remedies(self, fault: InjectedFault) -> list[journal.Restore]:
        """The restores caused by remedies on the fault's host, until that host's next fault."""
        hosts, remedies = fault.start.nodes, self._record.all(journal.Remedy)
        if not (remedies and hosts and fault.start.effect == "stress"):
            return []
        others = (f.onset_ns for f in self._record.injections if f.start.nodes == hosts)
        until_ns = min((t_ns for t_ns in others if t_ns > fault.onset_ns), default=math.inf)
        indexes = {
            bisect_left(self.restores, remedy.t_ns, key=attrgetter("t_ns"))
            for remedy in remedies
            if remedy.target in hosts
            and not remedy.refused
            and fault.onset_ns <= remedy.t_ns < until_ns
            and self._had_rank(remedy.target, remedy.t_ns)
        }
        return [self.restores[index] for index in sorted(indexes) if index < len(self.restores)]

    def _had_rank(self, host: str, t_ns: int) -> bool:
        """Whether the host had a rank then. Cordoning a spare disturbs nothing."""
        host_sets = [restore.hosts for restore in self.restores if restore.t_ns < t_ns]
        return host in (
            host_sets[-1] if host_sets else self._record.trial.job_hosts.get(self._job, [])
        )

    def steps_kept(self, last: JobStep) -> int:
        """How many steps the job ends with. Training that ends dead has only its checkpoint."""
        if self._trains and last.fate == "died":
            kept = 0
            events: list[journal.Checkpoint | journal.Restore] = [*self._commits, *self.restores]
            for event in sorted(events, key=attrgetter("t_ns")):
                kept = min(kept, event.step) if isinstance(event, journal.Restore) else event.step
            return kept
        return last.number + last.finished

    def of_trial(self, steps: list[JobStep]) -> TrialRow:
        row = TrialRow()
        if steps and steps[-1].fate == "died":
            row.set(PerTrial.ending, self._ending(steps[-1].end_ns))
        if self._trains:
            row.set(PerTrial.restarts, sum(step.fate == "restarted" for step in steps))
            row.set(PerTrial.checkpoints, sum(commit.t_ns > 0 for commit in self._commits))
            if lengths_ns := [commit.t_ns - commit.start_ns for commit in self._commits]:
                row.set_ns(PerTrial.checkpoint_ms, statistics.median(lengths_ns))
        return row

    def _ending(self, died_ns: int) -> journal.Ending:
        """The ending that the job reported, or else the one that the faults in force imply."""
        record = self._record
        if said := [e.ending for e in record.all(journal.Job) if e.job == self._job and e.ending]:
            return said[-1]
        if self._trains:
            return "recovering"
        hosts = record.trial.job_hosts.get(self._job, [])
        faults = [f.start for f in record.injections if f.onset_ns <= died_ns < f.repair_ns]
        faults = [fault for fault in faults if fault.effect == "dead"]
        if any(node in hosts for fault in faults for node in fault.nodes):
            return "host-lost"
        return "stalled" if can_all_meet(record.trial, hosts, faults) else "no-path"


def _undone(restore: journal.Restore, steps: list[JobStep]) -> int:
    if not (earlier := bisect_left(steps, restore.t_ns, key=attrgetter("end_ns"))):
        return 0
    last = steps[earlier - 1]
    return max(0, last.number + last.finished - restore.step)
