"""Runs one planned trial in the simulator."""

from dataclasses import replace

from testbed.campaign.plan import Plan, Trial
from testbed.campaign.trial_result import TrialResult, header
from testbed.fabric.graph import Port
from testbed.sim.setup import Setup
from testbed.sim.trial import simulate


def run_simulated(
    plan: Plan, trial: Trial, port_loads: dict[Port, float] | None = None, *, skips: bool = True
) -> TrialResult:
    """`Setup` explains `port_loads` and `skips`."""
    campaign = plan.campaign
    setup = Setup(
        plan.fabric,
        campaign.hardware,
        plan.detectors[trial.detector],
        trial.response,
        tuple(job.under(trial.response, trial.seed) for job in plan.jobs),
        trial.seed,
        plan.warmup_ns,
        campaign.duration,
        port_loads or {},
        skips,
    )
    events = simulate(setup, trial.schedule, campaign.workload.stall_limit_ns)
    opening = replace(header(plan, trial, events[0].t_ns), has_routes=setup.keeps_tables)
    return TrialResult([opening, *events], {})
