"""The program that runs a training job, as a cluster's scheduler would, from outside the fabric.

It learns of a fault only as a step that does not end. It then halts the ranks, calls the roll
until its strategy can apply or its patience runs out, and starts the next generation. A remedy
for what the checks have found takes the same path, from the end of a step.
"""

import sys
import time
from dataclasses import replace

from testbed import journal
from testbed.jobs.engines import gloo
from testbed.jobs.lifecycle import record, run_as_launcher
from testbed.jobs.settings import JobSettings, Training, World
from testbed.jobs.train.agent_pool import Crew, TrialOverError
from testbed.jobs.train.health_checks import Inspector
from testbed.jobs.train.messages import (
    Computed,
    Evidence,
    FromRank,
    Halt,
    HostNews,
    Prepared,
    RankNews,
    Restored,
    Snapshot,
    Start,
    Stepped,
    Tested,
)
from testbed.jobs.train.model import Reference
from testbed.jobs.train.regroup import fit_hosts
from testbed.jobs.train.remedies import Remedies
from testbed.jobs.train.retention import Keeper
from testbed.jobs.watchdog import HUNG, HUNG_UNHARMED, Watchdog
from testbed.runtime.program import Program

_BETWEEN_CALLS_NS = 100_000_000


class Coordinator:
    def __init__(self, program: Program, job: JobSettings, training: Training) -> None:
        self._program, self._job, self._training = program, job, training
        self._crew = Crew(program, World(job, program.site.fabric), training, self._hear)
        self._reference = Reference(job.size_bytes, len(job.hosts))
        self._keeper = Keeper(job, training, self._crew, program.journal)
        self._start = Start(0, job.hosts, Snapshot())
        self._live_since = 0
        self._inspector = Inspector(training, self._start, program.journal.write)
        self._remedies = Remedies(training, job.hosts, self._keeper.commits, program.journal.write)
        self._ready = self._dead = self._halted = self._remedy_now = False
        self._ending: journal.Ending = "recovering"
        self._give_up_ns: int | None = None
        """Set from a hang until the job takes a step again."""

    def run(self) -> None:
        record(self._program, "start")
        try:
            while True:
                if self._train():
                    self._on_hang()
                self._halted = True
                self._crew.tell({*self._start.hosts, *self._training.spares}, Halt())
                if not self._regroup():
                    break
        except TrialOverError:
            pass
        record(self._program, "end", ending=self._ending if self._dead else None)

    def _train(self) -> bool:
        """Run a generation. True if it hung; False if it should make room, or take a remedy."""
        start, crew = self._start, self._crew
        self._restored: list[Restored] = []
        absent = len(self._job.hosts) - len(start.hosts)
        extra_ns = self._training.compute_ns * absent // len(start.hosts)
        self._watchdog = watchdog = Watchdog(len(start.hosts), self._job.stall_limit_ns + extra_ns)
        if start.generation:
            watchdog.expect(time.monotonic_ns() + self._restore_ns)
        self._halted = self._remedy_now = False
        crew.tell(start.hosts, start)
        while crew.listen(watchdog.fires_ns):
            if self._remedy_now:
                return False
            if watchdog.steps and absent:
                crew.wait(_BETWEEN_CALLS_NS)
                fit = fit_hosts(crew.roll_call(), start.hosts)
                if fit >= set(start.hosts) and fit & self._remedies.returning(start.hosts):
                    return False
        return True

    def _on_hang(self) -> None:
        if not self._ready:
            sys.exit(HUNG_UNHARMED)
        if not self._dead:
            record(self._program, "died", HUNG)
        self._dead = True

    def _regroup(self) -> bool:
        """False if the job is given up."""
        self._give_up_ns = self._give_up_ns or time.monotonic_ns() + self._training.patience_ns
        while True:
            out_of_patience = time.monotonic_ns() > self._give_up_ns
            answers = self._crew.roll_call(self._live_since)
            choice = self._remedies.regroup(self._start, answers, self._dead)
            if isinstance(choice, Start) and not out_of_patience:
                self._remedies.settle(choice)
                break
            self._ending = "stalled" if isinstance(choice, Start) else choice
            if out_of_patience or self._watchdog.expired(time.monotonic_ns()):
                self._on_hang()  # news only if it had halted by choice
            if out_of_patience:
                return False
            self._crew.wait(_BETWEEN_CALLS_NS)
        self._start, self._ending = choice, "recovering"
        if choice.snapshot.source != "live":
            self._live_since = choice.generation
        self._inspector.begin(choice, fit_hosts(answers, choice.hosts))
        if self._training.recovery == "restart" and self._dead:
            self._crew.wait(self._training.start_up_ns)
        return True

    @property
    def _restore_ns(self) -> int:
        """An allowance: every rank may read the whole state from the same slowest link."""
        rates_bps = (link.rate_bps for link in self._program.site.fabric.links)
        bits = 8 * self._training.state_bytes * len(self._start.hosts)
        return bits * 10**9 // min(self._training.storage_bps, *rates_bps)

    def _hear(self, message: HostNews) -> None:
        if not isinstance(message, FromRank):
            self._inspect(message)
        elif message.generation == self._start.generation:
            self._on_rank(message.news)
        if self._halted or "shadow" not in self._training.checks:
            return
        shadowing, latest = self._inspector.shadowing, self._keeper.commits.latest
        if errand := shadowing.next_order(latest, time.monotonic_ns(), self._restore_ns):
            spare, redo = errand
            self._crew.tell([spare], redo)

    def _inspect(self, news: Evidence | journal.Step) -> None:
        for finding in self._inspector.hear(news):
            self._remedies.on_finding(finding, self._start.hosts)

    def _on_rank(self, news: RankNews) -> None:
        match news:
            case Computed() | Tested():  # even once halted, since the state may be handed on
                self._inspect(news)
            case Stepped(step, fingerprint) if not (self._halted and self._dead):
                self._on_step(step, fingerprint)
            case _ if self._halted:
                pass
            case Prepared() if not self._remedies.rolling_back:
                self._keeper.on_prepared(self._start, news, self._inspector.sound_before)
            case Restored() as restored:
                self._restored.append(restored)
                if self._start.generation and len(self._restored) == len(self._start.hosts):
                    self._on_restored()
            case journal.Event() as event:
                self._program.journal.write(event)

    def _on_step(self, step: journal.Step, fingerprint: int) -> None:
        if not self._watchdog.expired(step.t_ns):
            ok = fingerprint == self._reference.fingerprint(step.step)
            self._program.journal.write(replace(step, ok=ok))
            self._inspect(step)  # as the rank told it, without the reference's word
            steps = self._watchdog.steps
            self._watchdog.on_step(step)
            if self._watchdog.steps > steps and not self._halted:
                self._give_up_ns, self._remedy_now = None, self._remedies.due
            if not self._ready and self._watchdog.settled:
                self._ready = True
                self._program.ready(engine=gloo.version())

    def _on_restored(self) -> None:
        name, (step, _, source) = self._job.name, self._start.snapshot
        t_ns = max(rank.t_ns for rank in self._restored)
        start_ns = max(rank.connected_ns for rank in self._restored)
        hosts = list(self._start.hosts)
        if self._dead:
            self._program.journal.write(journal.Job(t_ns, name, "restarted"))
        self._program.journal.write(journal.Restore(t_ns, name, step, start_ns, hosts, source))
        self._watchdog.expect(t_ns)
        self._dead = False


if __name__ == "__main__":
    run_as_launcher(lambda it: Coordinator(it, it.settings, it.settings.training).run())
