"""Simulates a trial again at line rate, and adds what became of its jobs to its journal.

Rates and sizes grow by the same factor, so a step takes as long as it did before.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from testbed import journal
from testbed.analysis.record import Record
from testbed.analysis.tables import Rows
from testbed.campaign import sim_checks
from testbed.campaign.jobs import place_jobs
from testbed.campaign.plan import Plan, Trial, configure_detectors
from testbed.campaign.sim_trial import run_simulated
from testbed.campaign.trial_result import TrialResult
from testbed.errors import FieldError, InputError
from testbed.fabric.graph import Fabric, Port
from testbed.faults.actions import Impair
from testbed.faults.fault import Fault
from testbed.journal import stored
from testbed.spec import limits
from testbed.spec.workload import Job, Shared

JOURNAL = "line-rate.jsonl"


def add_to(result: TrialResult, plan: Plan, trial: Trial) -> TrialResult:
    """A trial with no RoCE job, with an error, or at line rate already, is left as it is."""
    *events, end = result.events
    jobs = [job.settings.name for job in plan.jobs if job.settings.roce]
    if plan.at_line_rate or not jobs or cast(journal.End, end).error:
        return result
    try:
        fast_plan, fast_trial = resimulated(plan, trial, plan.line_rate_bps)
    except InputError as error:
        refusals = [journal.AtLineRate(end.t_ns, job, refused=str(error)) for job in jobs]
        return replace(result, events=[*events, *refusals, end])
    fast = run_simulated(fast_plan, fast_trial, port_loads(events, fast_plan.fabric, trial)).events
    files = result.files | {JOURNAL: stored.dump(fast).encode()}
    return replace(result, events=[*events, *_outcomes(fast, end.t_ns), end], files=files)


def resimulated(plan: Plan, trial: Trial, rate_bps: int) -> tuple[Plan, Trial]:
    """The same trial for the simulator, with its hosts' links at this rate."""
    campaign, factor = plan.campaign, rate_bps / plan.fabric.host_rate_bps
    sim_checks.check_network(campaign)
    if campaign.remedies:
        raise FieldError("the simulator does not model remedies")
    fabric = plan.fabric.with_rates(lambda link: round(link.rate_bps * factor))
    sim_checks.check_schedule(trial.schedule, fabric)
    workload: Any = campaign.workload
    if isinstance(workload, Shared):
        larger = {name: _larger(job, factor) for name, job in workload.jobs.items()}
        workload = workload.model_copy(update={"jobs": larger})
    elif isinstance(workload, Job):
        workload = _larger(workload, factor)
    own = tuple(detector for detector in campaign.detectors if detector.name == trial.detector)
    changes = {"workload": workload, "detectors": own, "warmup": plan.warmup_ns}
    campaign = campaign.model_copy(update=changes)
    fabric, jobs = place_jobs(workload, fabric, capacity=limits.SIMULATED)
    detectors = configure_detectors(campaign, fabric, simulated=True)
    sim_checks.check_rounds(detectors[trial.detector], trial.schedule, fabric, campaign.duration)
    trial = replace(trial, schedule=tuple(_faster(fault, factor) for fault in trial.schedule))
    return Plan(campaign, fabric, detectors, (trial,), jobs, plan.line_rate_bps, True), trial


def port_loads(events: list[journal.Event], fabric: Fabric, trial: Trial) -> dict[Port, float]:
    """What each faulty port between switches sent in the warm-up, over the busiest NIC port.

    The simulator's ECMP hash is not the kernel's. It must not turn a hit into a miss, nor lost ACKs
    into lost data.
    """
    counts = (it.sent_bytes for it in events if isinstance(it, journal.Traffic) and it.t_ns <= 0)
    whole = [count for count in counts if len(count) == len(fabric.links)]
    nics = [link.name for link in fabric.links if fabric.is_access(link)]
    if not whole or not (busiest := max(max(whole[-1][name]) for name in nics)):
        return {}
    links = (port.link for fault in trial.schedule for port in fault.ports(fabric))
    return {
        port: whole[-1][link.name][port.side] / busiest
        for link in links
        if not fabric.is_access(link)
        for port in fabric.ends(link)
    }


def _larger(job: Job, factor: float) -> Job:
    return job.model_copy(update={"size": round(job.size * factor)})


def _faster(fault: Fault, factor: float) -> Fault:
    if not isinstance(action := fault.action, Impair):
        return fault
    levels = tuple(
        level._replace(quality=replace(level.quality, rate_bps=round(rate_bps * factor)))
        if (rate_bps := level.quality.rate_bps)
        else level
        for level in action.levels
    )
    return replace(fault, action=replace(action, levels=levels))


def _outcomes(events: list[journal.Event], t_ns: int) -> Iterator[journal.AtLineRate]:
    rows = Rows()
    rows.add(Record(events))
    for row in (*rows.trials, *rows.faults):
        yield journal.AtLineRate(
            t_ns,
            row["job"],
            row.get("fault"),
            row.get("outcome"),
            row.get("stall_ms"),
            row.get("goodput"),
            (row.get("censored") or "").split(),
            row.get("reason"),
        )
