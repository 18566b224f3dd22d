"""`testbed plan`"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from testbed.cli.output import clock, count, json_option, print_columns, print_json, set_option

if TYPE_CHECKING:
    from testbed.campaign.plan import Plan

_MOST_FAULTS_SHOWN = 12


@click.command("plan")
@click.argument("campaign")
@set_option
@json_option
def command(campaign: str, settings: tuple[str, ...], as_json: bool) -> None:
    """Check a campaign, and show its trials, schedules and the time needed.

    CAMPAIGN is a library name or a file. Nothing is built, and no privileges are needed.
    """
    from testbed.campaign.plan import make_plan
    from testbed.spec.load import load_campaign

    plan = make_plan(load_campaign(campaign, settings))
    data = _describe(plan)
    if as_json:
        print_json(data)
        return
    click.echo(headline(plan))
    print_columns(_overview(plan), indent="  ")
    for schedule in data["schedules"]:
        faults = schedule["faults"]
        click.echo(
            f"\n{schedule['scenario']}, seed {schedule['seed']}: {count(len(faults), 'fault')}"
        )
        print_columns([_fault_row(fault) for fault in faults[:_MOST_FAULTS_SHOWN]], indent="  ")
        if len(faults) > _MOST_FAULTS_SHOWN:
            click.echo(f"  and {len(faults) - _MOST_FAULTS_SHOWN} more; --json has them all")


def headline(plan: Plan) -> str:
    trials = len(plan.trials)
    return f"{plan.campaign.name}: {count(trials, 'trial')}, about {clock(trials * plan.trial_s)}"


def _overview(plan: Plan) -> list[tuple[str, str]]:
    from testbed.spec.units import TIME

    campaign, fabric = plan.campaign, plan.fabric
    sizes = {"host": len(fabric.hosts), "rail": fabric.rails, "link": len(fabric.links)}
    return [
        ("fabric", ", ".join(count(number, noun) for noun, number in sizes.items())),
        *_workload(plan),
        ("detectors", ", ".join(plan.detectors)),
        ("responses", ", ".join(campaign.responses)),
        (
            "each trial",
            f"{plan.warmup_ns / 1e9:.3g}s of warm-up, then {TIME.show(campaign.duration)}",
        ),
    ]


def _workload(plan: Plan) -> Iterator[tuple[str, str]]:
    from testbed.spec.units import SIZE, TIME

    workload = plan.campaign.workload
    if workload.kind == "ledger":
        yield "workload", f"a ledger on every link, in rounds of {TIME.show(workload.round)}"
    elif not plan.jobs:
        yield "workload", "none"
    for placed in plan.jobs:
        job = placed.settings
        step = f"{SIZE.show(job.size_bytes)} a step, ideally in {placed.ideal_step_ns / 1e6:.1f}ms"
        yield (
            f"job {job.name}" if workload.kind == "shared" else "workload",
            f"{job.engine} all-reduce, {step}; dies after {TIME.show(job.stall_limit_ns)}",
        )
        met = [o.settings.name for o in plan.jobs if o is not placed and o.meets(placed)]
        if met or list(job.hosts) != plan.fabric.hosts:
            sharing = f"; shares links with {', '.join(met)}" if met else ""
            yield "", f"on {' '.join(job.hosts)}{sharing}"


def _fault_row(fault: dict[str, Any]) -> tuple[str, ...]:
    length = "for good" if fault["duration_s"] is None else f"for {fault['duration_s']:.3f}s"
    what = (fault[key] or "" for key in ("kind", "target", "mode"))
    return (f"{fault['onset_s']:7.3f}s", *what, length, fault["class"])


def _describe(plan: Plan) -> dict[str, Any]:
    schedules = {(trial.scenario, trial.seed): trial.schedule for trial in plan.trials}
    return {
        "campaign": plan.campaign.as_written(),
        "estimated_s": round(len(plan.trials) * plan.trial_s, 1),
        "jobs": [
            {
                "job": job.settings.name,
                "hosts": job.settings.hosts,
                "ideal_step_ms": round(job.ideal_step_ns / 1e6, 3),
            }
            for job in plan.jobs
        ],
        "trials": [
            {"trial": trial.name}
            | {key: getattr(trial, key) for key in ("scenario", "detector", "response", "seed")}
            for trial in plan.trials
        ],
        "schedules": [
            {
                "scenario": scenario,
                "seed": seed,
                "faults": [
                    {
                        "fault": fault.id,
                        "kind": fault.kind,
                        "mode": fault.mode,
                        "target": fault.target,
                        "onset_s": fault.at_ns / 1e9,
                        "duration_s": fault.duration_ns and fault.duration_ns / 1e9,
                        "class": fault.classify(plan.campaign.workload.stall_limit),
                    }
                    for fault in schedule
                ],
            }
            for (scenario, seed), schedule in schedules.items()
        ],
    }
