"""The coordinator of a training job. Like a cluster's scheduler, it runs outside the fabric.

It sees a fault only as a step that does not end, or as a connection whose retries are spent. It
then halts the ranks, repeats a roll call until its recovery strategy can apply or `patience` runs
out, and starts the next generation. A remedy for a health check's finding takes the same path,
starting at the end of a step.
"""

import sys
import time
from dataclasses import replace
from typing import assert_never

from testbed import journal
from testbed.jobs.engines import gloo
from testbed.jobs.lifecycle import record_state, run_coordinator
from testbed.jobs.settings import JobSettings, Training, World
from testbed.jobs.tcp_budget import TcpBudget
from testbed.jobs.train.agent_pool import AgentPool, TrialOverError
from testbed.jobs.train.health_checks import HealthChecks
from testbed.jobs.train.messages import (
    Evidence,
    FromRank,
    GradientSummary,
    Halt,
    HostReport,
    KnownAnswerResult,
    RankReport,
    Restored,
    ShardPrepared,
    Snapshot,
    Start,
    StepDone,
)
from testbed.jobs.train.model import Reference
from testbed.jobs.train.regroup import fit_hosts
from testbed.jobs.train.remedies import Remedies
from testbed.jobs.train.retention import CheckpointRetention
from testbed.jobs.watchdog import Watchdog, hung
from testbed.runtime.program import Program

_ROLL_CALL_INTERVAL_NS = 100_000_000


class Coordinator:
    def __init__(self, program: Program, job: JobSettings, training: Training) -> None:
        self._program, self._job, self._training = program, job, training
        self._agents = AgentPool(
            program, World(job, program.site.fabric), training, self._on_report
        )
        self._budget, self._death = TcpBudget(program.site, job), hung(job)
        self._reference = Reference(job.size_bytes, len(job.hosts))
        self._retention = CheckpointRetention(job, training, self._agents, program.journal)
        self._start = Start(0, job.hosts, Snapshot())
        self._live_since = 0
        self._checks = HealthChecks(training, self._start, program.journal.write)
        self._remedies = Remedies(
            training, job.hosts, self._retention.commits, program.journal.write
        )
        self._ready = self._dead = self._halted = self._remedy_now = False
        self._ending: journal.Ending = "recovering"
        self._give_up_ns: int | None = None
        """When `patience` runs out. It is set from a halt until the job takes another step."""

    def run(self) -> None:
        record_state(self._program, "start")
        try:
            while True:
                if self._train():
                    self._on_hang()
                self._budget.stop()
                self._halted, self._death = True, hung(self._job)
                self._agents.send({*self._start.hosts, *self._training.spares}, Halt())
                if not self._regroup():
                    break
        except TrialOverError:
            pass
        record_state(self._program, "end", ending=self._ending if self._dead else None)

    def _train(self) -> bool:
        """Run a generation. Returns True if it hung, False to halt for a remedy or a rejoin."""
        start, agents = self._start, self._agents
        self._restored: list[Restored] = []
        absent = len(self._job.hosts) - len(start.hosts)
        extra_ns = self._training.compute_ns * absent // len(start.hosts)
        self._watchdog = watchdog = Watchdog(len(start.hosts), self._job.step_limit_ns + extra_ns)
        if start.generation:
            watchdog.restart(time.monotonic_ns() + self._restore_ns)
        self._halted = self._remedy_now = False
        agents.send(start.hosts, start)
        self._budget.watch(start.hosts)
        while agents.listen(watchdog.wait_until_ns, self._budget.fileno()):
            if self._remedy_now:
                return False
            if watchdog.steps and absent:
                agents.wait(_ROLL_CALL_INTERVAL_NS)
                fit = fit_hosts(agents.roll_call(), start.hosts)
                if fit >= set(start.hosts) and fit & self._remedies.may_rejoin(start.hosts):
                    return False
        if not watchdog.expired(time.monotonic_ns()):
            self._death = self._budget.death
        return True

    def _on_hang(self) -> None:
        if not self._ready:
            sys.exit(self._death.before_faults)
        if not self._dead:
            record_state(self._program, "died", self._death.reason)
        self._dead = True

    def _regroup(self) -> bool:
        """Choose the next generation. Returns False if the job is given up."""
        self._give_up_ns = self._give_up_ns or time.monotonic_ns() + self._training.patience_ns
        while True:
            out_of_patience = time.monotonic_ns() > self._give_up_ns
            replies = self._agents.roll_call(self._live_since)
            choice = self._remedies.regroup(self._start, replies, self._dead)
            if isinstance(choice, Start) and not out_of_patience:
                self._remedies.apply(choice)
                break
            self._ending = "stalled" if isinstance(choice, Start) else choice
            if out_of_patience or self._watchdog.expired(time.monotonic_ns()):
                self._on_hang()  # journals a death only if the halt was voluntary
            if out_of_patience:
                return False
            self._agents.wait(_ROLL_CALL_INTERVAL_NS)
        self._start, self._ending = choice, "recovering"
        if choice.snapshot.source != "live":
            self._live_since = choice.generation
        self._checks.begin(choice, fit_hosts(replies, choice.hosts))
        if self._training.recovery == "restart" and self._dead:
            self._agents.wait(self._training.start_up_ns)
        return True

    @property
    def _restore_ns(self) -> int:
        """The time allowed for a restore, in which all ranks may read over the slowest link."""
        rates_bps = (link.rate_bps for link in self._program.site.fabric.links)
        bits = 8 * self._training.state_bytes * len(self._start.hosts)
        return bits * 10**9 // min(self._training.storage_bps, *rates_bps)

    def _on_report(self, message: HostReport) -> None:
        if not isinstance(message, FromRank):
            self._run_checks(message)
        elif message.generation == self._start.generation:
            self._on_rank(message.report)
        if self._halted or "shadow" not in self._training.checks:
            return
        shadow_scheduler, latest = self._checks.shadow_scheduler, self._retention.commits.latest
        if assignment := shadow_scheduler.next_request(
            latest, time.monotonic_ns(), self._restore_ns
        ):
            spare, recompute = assignment
            self._agents.send([spare], recompute)

    def _run_checks(self, report: Evidence | journal.Step) -> None:
        for finding in self._checks.on_report(report):
            self._remedies.on_finding(finding, self._start.hosts)

    def _on_rank(self, report: RankReport) -> None:
        match report:
            case (
                GradientSummary() | KnownAnswerResult()
            ):  # even once halted, since the state may be handed on
                self._run_checks(report)
            case StepDone(step, fingerprint):
                if not (self._halted and self._dead):
                    self._on_step(step, fingerprint)
            case ShardPrepared():
                if not (self._halted or self._remedies.rolling_back):
                    self._retention.on_prepared(self._start, report, self._checks.trusted_before)
            case Restored():
                if not self._halted:
                    self._restored.append(report)
                    if self._start.generation and len(self._restored) == len(self._start.hosts):
                        self._on_restored()
            case journal.Event():
                if not self._halted:
                    self._program.journal.write(report)
            case _:
                assert_never(report)

    def _on_step(self, step: journal.Step, fingerprint: int) -> None:
        if not self._watchdog.expired(step.t_ns):
            ok = fingerprint == self._reference.fingerprint(step.step)
            self._program.journal.write(replace(step, ok=ok))
            self._run_checks(step)  # as the rank reported it: the checks must not see `ok`
            steps = self._watchdog.steps
            self._watchdog.on_step(step)
            if self._watchdog.steps > steps and not self._halted:
                self._give_up_ns, self._remedy_now = None, self._remedies.due
            if not self._ready and self._watchdog.settled:
                self._ready = True
                self._program.ready(engine=gloo.version())

    def _on_restored(self) -> None:
        """Journal the restore, once every rank has loaded its state."""
        name, (step, _, source) = self._job.name, self._start.snapshot
        t_ns = max(rank.t_ns for rank in self._restored)
        start_ns = max(rank.connected_ns for rank in self._restored)
        hosts = list(self._start.hosts)
        if self._dead:
            self._program.journal.write(journal.Job(t_ns, name, "restarted"))
        self._program.journal.write(journal.Restore(t_ns, name, step, start_ns, hosts, source))
        self._watchdog.restart(t_ns)
        self._dead = False


def _main(program: Program) -> None:
    Coordinator(program, program.settings, program.settings.training).run()


if __name__ == "__main__":
    run_coordinator(_main)
