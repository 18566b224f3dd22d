"""The steps of one trial: arm the detectors, start the jobs, warm up, and play the schedule.

A trial reaches its lab, and reads the clock, only through `TrialLab`. `testbed.campaign.live_trial`
gives it one.
"""

import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Protocol

from testbed import journal
from testbed.campaign import agents, convergence, monitoring, trial_result
from testbed.campaign.partial import JournalSink
from testbed.campaign.plan import Plan, Trial
from testbed.campaign.transcript import Transcript, copying
from testbed.campaign.trial_result import TrialResult
from testbed.errors import InputError, MachineError
from testbed.faults.fault import Fault, Timetable
from testbed.inject.programs.outage_stream import StreamSettings
from testbed.jobs.ledger.program import LedgerSettings
from testbed.runtime.mechanisms import Mechanisms
from testbed.spec.engines import ENGINES
from testbed.spec.workload import Ledger

_ACTING_FOR_NODES = (agents.NAME, "ledger", "telemetry", "clocks")
_LEAD_NS = 5_000_000  # for the injector to get ready in


class TrialLab(Protocol):
    """What a trial needs of a lab. A step that cannot be carried out raises a `MachineError`."""

    @property
    def mechanisms(self) -> Mechanisms:
        """How the fabric was built."""

    def now_ns(self) -> int:
        """The lab's clock, which times its journal and its timetable. Any thread may read it."""

    def launch(self, name: str, module: str, settings: object, *, acts_for_nodes: bool) -> None:
        """Start a program. One that acts for nodes is told when a node stops or starts."""

    def prepare(self, faults: Sequence[Fault], /) -> None:
        """Do beforehand whatever would make these faults late. It may be called more than once."""

    def wait_ready(self, name: str, timeout_s: float) -> Mechanisms:
        """Wait until a program is ready, and return the mechanisms that it uses."""

    def tell(self, name: str, message: object) -> None:
        """Send a message to a program."""

    def play(self, timetable: Timetable) -> Mechanisms:
        """Inject each fault at its time, and return at the timetable's end."""

    def stop(self, name: str) -> None:
        """Let a program finish. If it failed at any time, that is raised here."""

    def read_journal(self, offset: int = 0) -> bytes:
        """The journal's whole lines from a byte offset on. Any thread may call this."""

    def events(self) -> list[journal.Event]:
        """The journal so far, in order of time."""

    def kept_files(self) -> dict[str, bytes]:
        """The logs of the routing daemons and of a user's job, by name."""


def run_in(lab: TrialLab, plan: Plan, trial: Trial, sink: JournalSink | None = None) -> TrialResult:
    """Run a trial in a lab that is up, and that nothing has run in yet.

    `sink` is given the journal as it grows, from the start of the warm-up.
    """
    campaign, mechanisms = plan.campaign, dict(lab.mechanisms)
    header, zero_ns, error = trial_result.header(plan, trial, lab.now_ns()), None, None
    try:
        programs, detector = [], plan.detectors[trial.detector]
        within_s = convergence.ready_within_s(detector) + plan.warmup_ns / 1e9
        for stage in _stages(plan, trial):
            for name, (module, settings) in stage.items():
                lab.launch(name, module, settings, acts_for_nodes=name in _ACTING_FOR_NODES)
            lab.prepare(trial.schedule)
            for name in stage:
                programs.append(name)
                mechanisms |= _with_all_engines(mechanisms, lab.wait_ready(name, within_s))
            if agents.NAME in stage and detector.owns_routes:
                header = convergence.check(plan, header, lab.events())
        zero_ns = lab.now_ns() + _LEAD_NS + plan.warmup_ns
        if campaign.stream:
            lab.tell("stream", zero_ns)
        times = (zero_ns, campaign.duration, plan.warmup_ns, campaign.workload.stall_limit_ns)
        transcript = Transcript(lab.read_journal, _with_date(header, zero_ns, lab), zero_ns)
        with copying(transcript, sink, lab.now_ns) if sink else nullcontext():
            mechanisms |= lab.play(Timetable(trial.schedule, *times))
            for name in reversed(programs):
                lab.stop(name)
    except (InputError, MachineError) as refusal:
        error = str(refusal)
    end = journal.End(lab.now_ns(), error)
    zero_ns = zero_ns or end.t_ns
    events = [_with_date(header, zero_ns, lab), *lab.events(), end]
    result = TrialResult([event.since(zero_ns) for event in events], mechanisms)
    with suppress(MachineError):  # a lab that has ended has taken its logs with it
        result.files.update(lab.kept_files())
    return result


def program_modules(plan: Plan, trial: Trial) -> dict[str, str]:
    """The module of each program that the trial will launch, by the program's name."""
    return {name: module for stage in _stages(plan, trial) for name, (module, _) in stage.items()}


def imported_modules(plan: Plan, trial: Trial) -> list[str]:
    """The trial's programs, and the engines that their ranks are forked with."""
    engines = (ENGINES[job.settings.engine] for job in plan.jobs if not job.settings.command)
    forked = (engine.module for engine in engines if engine.started_by != "mpirun")
    return [*program_modules(plan, trial).values(), *forked]


def _with_date(header: journal.Trial, zero_ns: int, lab: TrialLab) -> journal.Trial:
    """The header, with time zero as a Unix time."""
    return replace(header, zero_unix_ns=time.time_ns() - lab.now_ns() + zero_ns)


def _with_all_engines(known: Mechanisms, new: Mechanisms) -> Mechanisms:
    """`new`, with its engine added to those already known, since jobs may differ in theirs."""
    engines = [used["engine"] for used in (known, new) if "engine" in used]
    names = dict.fromkeys(name for engine in engines for name in engine.split("; "))
    return new | {"engine": "; ".join(names)} if names else new


def _stages(plan: Plan, trial: Trial) -> list[dict[str, tuple[str, object]]]:
    """The programs to launch, stage by stage: each one's module and settings, by its name.

    A stage starts when the one before is ready. Arming a detector can cost a frame, and a job that
    lost a frame while connecting would wait a second to try again.

    Agents and jobs are given their own settings. Neither is given the schedule.
    """
    detector = plan.detectors[trial.detector]
    traffic = monitoring.programs(plan.campaign, plan.fabric, trial.seed)
    for job in plan.jobs:
        settings = job.under(trial.response, trial.seed)
        traffic[f"job {settings.name}"] = (settings.coordinator_module, settings)
    if isinstance(ledger := plan.campaign.workload, Ledger):
        pace = LedgerSettings(ledger.round, tries=ledger.patience // ledger.round)
        traffic["ledger"] = ("testbed.jobs.ledger.program", pace)
    if interval_ns := plan.campaign.stream:
        traffic["stream"] = (
            "testbed.inject.programs.outage_stream",
            StreamSettings(interval_ns, trial.schedule),
        )
    return [{agents.NAME: agents.program(detector, trial.response, trial.seed)}, traffic]
