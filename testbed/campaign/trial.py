"""One trial: a fresh lab, armed detectors, running jobs, a warm-up, and then the schedule."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from testbed import journal
from testbed.campaign import machine, monitoring
from testbed.campaign.jobs import PlacedJob
from testbed.campaign.partial import Keep, Transcript, copying
from testbed.campaign.plan import Plan, Trial, slug
from testbed.dataplane.backends import NETNS, BackendChoice
from testbed.errors import InputError, MachineError
from testbed.fabric.addresses import Addresses, dotted
from testbed.faults.fault import Timetable
from testbed.inject.programs.outage_stream import StreamSettings
from testbed.jobs.ledger.courier import LedgerSettings
from testbed.lab.capture import WHOLE, Capture
from testbed.lab.client import OwnedLab, open_lab
from testbed.lab.supervisor import Mechanisms
from testbed.linux.fib import Tcp
from testbed.node.node import NodeSettings
from testbed.spec.workload import Ledger

if TYPE_CHECKING:
    from testbed.exporter.endpoint import Endpoint

_READY_WITHIN_S = 120
_ACTING_FOR_NODES = ("agents", "ledger", "telemetry", "clocks")
_LEAD_NS = 50_000_000  # for the injector to get ready in


@dataclass(frozen=True)
class Outcome:
    events: list[journal.Event]
    """The whole journal, from time zero. If the trial failed, its last event says why."""
    mechanisms: Mechanisms


def run_trial(
    plan: Plan,
    trial: Trial,
    backend: BackendChoice = NETNS,
    folder: Path | None = None,
    endpoint: "Endpoint | None" = None,
    keep: Keep | None = None,
) -> Outcome:
    """`folder` is for the campaign's captures, which are not made without one.

    `keep` is given the journal as it grows, from the start of the warm-up.
    """
    workload = plan.campaign.workload
    tcp = Tcp(workload.rto_min, workload.congestion_control)
    programs = {name: how[0] for stage in _stages(plan, trial) for name, how in stage.items()}
    try:
        with open_lab(plan.fabric, tcp, backend, preload=programs) as lab, ExitStack() as stack:
            captures = [stack.enter_context(c) for c in _captures(lab, plan, folder)]
            if endpoint:
                stack.enter_context(_exported(lab, plan, endpoint))
            outcome = run_in(lab, plan, trial, keep)
        if missed := sum(capture.missed for capture in captures):
            outcome.mechanisms[f"capture in {trial.name}"] = f"missed {missed} frames"
        return outcome
    except (InputError, MachineError) as error:
        return failure(plan, trial, str(error))
    except Exception as error:  # the other trials may yet be sound
        return failure(plan, trial, f"{type(error).__name__}: {error}")


def failure(plan: Plan, trial: Trial, reason: str, on: str | None = None) -> Outcome:
    """`on` is the machine, if not this one."""
    header = replace(_header(plan, trial, 0), machine=on or machine.name())
    return Outcome([header, journal.End(0, reason)], {})


def run_in(lab: OwnedLab, plan: Plan, trial: Trial, keep: Keep | None = None) -> Outcome:
    """Run a trial in a lab that is up, and that nothing has run in yet."""
    campaign, mechanisms = plan.campaign, dict(lab.mechanisms)
    header, zero_ns, error = _header(plan, trial, time.monotonic_ns()), None, None
    try:
        programs, within_s = [], _READY_WITHIN_S + plan.warmup_ns / 1e9
        for stage in _stages(plan, trial):
            for name, (module, settings) in stage.items():
                lab.launch(name, module, settings, acts_for_nodes=name in _ACTING_FOR_NODES)
            lab.prepare(trial.schedule)
            for name in stage:
                programs.append(name)
                mechanisms |= _joined(mechanisms, lab.wait_ready(name, within_s))
        zero_ns = time.monotonic_ns() + _LEAD_NS + plan.warmup_ns
        if campaign.stream:
            lab.tell("stream", zero_ns)
        times = (zero_ns, campaign.duration, plan.warmup_ns, campaign.workload.stall_limit)
        transcript = Transcript(lab.read_journal, _dated(header, zero_ns), zero_ns)
        with copying(transcript, keep) if keep else nullcontext():
            mechanisms |= lab.play(Timetable(trial.schedule, *times))
            for name in reversed(programs):
                lab.stop(name)
    except MachineError as refusal:
        error = str(refusal)
    end = journal.End(time.monotonic_ns(), error)
    events = [_dated(header, zero_ns or end.t_ns), *lab.events(), end]
    return Outcome([event.since(zero_ns or end.t_ns) for event in events], mechanisms)


def _dated(header: journal.Trial, zero_ns: int) -> journal.Trial:
    return replace(header, zero_unix_ns=time.time_ns() - time.monotonic_ns() + zero_ns)


def _captures(lab: OwnedLab, plan: Plan, folder: Path | None) -> Iterator[Capture]:
    for number, link in enumerate(plan.campaign.capture if folder else (), 1):
        path = cast(Path, folder) / f"{number}-{slug(link)}.pcap"
        yield Capture(lab.tap(link, plan.campaign.snaplen or WHOLE), path)


def _exported(lab: OwnedLab, plan: Plan, endpoint: "Endpoint") -> AbstractContextManager[None]:
    """By the lab's name, which is random. The trial's would tell what is to be injected."""
    campaign, hosts = plan.campaign, {job.settings.name: job.settings.hosts for job in plan.jobs}
    interval_ns = campaign.telemetry.interval_ns(2 * len(plan.fabric.links), campaign.duration)
    return endpoint.following(lab.name, lab.peek, interval_ns, hosts)


def _joined(known: Mechanisms, new: Mechanisms) -> Mechanisms:
    """Jobs may differ in their engines, and the manifest names them all."""
    engines = [used["engine"] for used in (known, new) if "engine" in used]
    names = dict.fromkeys(name for engine in engines for name in engine.split("; "))
    return new | {"engine": "; ".join(names)} if names else new


def _stages(plan: Plan, trial: Trial) -> list[dict[str, tuple[str, object]]]:
    """By name, each program's module and settings. A stage starts when the last one is ready,
    since arming a detector can cost a frame, and a lost SYN would cost a job a second.

    Agents and jobs are given their own settings. Neither is given the schedule.
    """
    detector = plan.detectors[trial.detector]
    agents: dict[str, tuple[str, object]] = {
        "agents": ("testbed.node.daemon", NodeSettings(detector, trial.response, trial.seed))
    }
    traffic = monitoring.programs(plan.campaign, plan.fabric, trial.seed)
    for job in plan.jobs:
        settings = job.under(trial.response, trial.seed)
        traffic[f"job {settings.name}"] = (settings.launcher, settings)
    if isinstance(ledger := plan.campaign.workload, Ledger):
        pace = LedgerSettings(ledger.round, tries=ledger.patience // ledger.round)
        traffic["ledger"] = ("testbed.jobs.ledger.courier", pace)
    if interval_ns := plan.campaign.stream:
        traffic["stream"] = (
            "testbed.inject.programs.outage_stream",
            StreamSettings(interval_ns, trial.schedule),
        )
    return [agents, traffic]


def _header(plan: Plan, trial: Trial, t_ns: int) -> journal.Trial:
    fabric, addresses = plan.fabric, Addresses(plan.fabric)
    jobs = {job.settings.name: _sizes(job) for job in plan.jobs}
    return journal.Trial(
        t_ns,
        trial.name,
        trial.scenario,
        trial.detector,
        trial.response,
        trial.seed,
        plan.campaign.duration,
        plan.warmup_ns,
        plan.detectors[trial.detector].bound_ns,
        {link.name: (link.ends[0].node, link.ends[1].node, link.rate_bps) for link in fabric.links},
        jobs,
        hosts={
            host: [dotted(addresses.of(host, r)) for r in (*range(fabric.rails_of(host)), None)]
            for host in fabric.hosts
        },
        longest_delay_ns=max(fabric.physical.delay_ns.values(), default=0),
        job_hosts={job.settings.name: list(job.settings.hosts) for job in plan.jobs},
        job_links={job.settings.name: list(job.links) for job in plan.jobs},
        nodes={node.name: (node.role, node.pod, node.rail) for node in fabric.nodes.values()},
        sweep=trial.sweep,
        machine=machine.name(),
        job_kinds={job.settings.name: job.kind for job in plan.jobs},
    )


def _sizes(job: PlacedJob) -> dict[str, int]:
    """Those that it has."""
    sizes = {
        "ranks": len(job.settings.hosts),
        "size_bytes": job.settings.size_bytes,
        "ideal_step_ns": job.ideal_step_ns,
        "compute_ns": job.settings.training.compute_ns if job.settings.training else 0,
    }
    return {name: size for name, size in sizes.items() if size}
