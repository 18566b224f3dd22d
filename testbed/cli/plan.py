"""`testbed plan`"""

from __future__ import annotations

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
    from testbed.spec.units import SIZE, TIME

    campaign, fabric, workload = plan.campaign, plan.fabric, "none"
    if job := plan.job:
        step = f"{SIZE.show(job.size)} a step, ideally in {plan.ideal_step_ns / 1e6:.1f}ms"
        workload = f"{job.engine} all-reduce, {step}; dies after {TIME.show(job.stall_limit)}"
    elif campaign.workload.kind == "ledger":
        workload = f"a ledger on every link, in rounds of {TIME.show(campaign.workload.round)}"
    sizes = {"host": len(fabric.hosts), "rail": fabric.rails, "link": len(fabric.links)}
    return [
        ("fabric", ", ".join(count(number, noun) for noun, number in sizes.items())),
        ("workload", workload),
        ("detectors", ", ".join(plan.detectors)),
        ("responses", ", ".join(campaign.responses)),
        (
            "each trial",
            f"{plan.warmup_ns / 1e9:.3g}s of warm-up, then {TIME.show(campaign.duration)}",
        ),
    ]


def _fault_row(fault: dict[str, Any]) -> tuple[str, ...]:
    length = "for good" if fault["duration_s"] is None else f"for {fault['duration_s']:.3f}s"
    what = (fault[key] or "" for key in ("kind", "target", "mode"))
    return (f"{fault['onset_s']:7.3f}s", *what, length, fault["class"])


def _describe(plan: Plan) -> dict[str, Any]:
    schedules = {(trial.scenario, trial.seed): trial.schedule for trial in plan.trials}
    return {
        "campaign": plan.campaign.as_written(),
        "estimated_s": round(len(plan.trials) * plan.trial_s, 1),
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
