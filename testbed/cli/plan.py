"""`testbed plan`"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from testbed.cli.output import (
    campaign_backend_option,
    json_option,
    print_columns,
    print_json,
    set_option,
)
from testbed.errors import printable
from testbed.text.durations import format_countdown, format_duration
from testbed.text.wording import counted, first_few, join

if TYPE_CHECKING:
    from testbed.campaign.jobs import PlacedJob
    from testbed.campaign.plan import Plan
    from testbed.campaign.series import Block, PlannedTrial, Series
    from testbed.fabric.graph import Fabric
    from testbed.jobs.settings import JobSettings

_MOST_FAULTS_SHOWN = 12
_MOST_HOSTS_SHOWN = 12
_MOST_POINTS_SHOWN = 4


@click.command("plan")
@click.argument("campaign")
@set_option
@campaign_backend_option
@json_option
def command(campaign: str, settings: tuple[str, ...], backend: str, as_json: bool) -> None:
    """Check a campaign, and show its trials, schedules and the time needed.

    CAMPAIGN is a library name or a file. Nothing is built, and no privileges are needed.
    """
    from testbed.campaign.series import make_series
    from testbed.spec.load import load_campaign
    from testbed.spec.sweep import cell

    series = make_series(load_campaign(campaign, settings), simulated=backend == "sim")
    data = _describe(series)
    if as_json:
        print_json(data)
        return
    click.echo(headline(series, series.trials))
    swept = [
        ("sweep", printable(f"{key}: {', '.join(str(cell(value)) for value in values)}"))
        for key, values in (series.campaign.sweep or {}).items()
    ]
    swept += [("", "what follows is at its first point")] * bool(swept)
    print_columns([*swept, *_overview(series.plans[0])], indent="  ")
    for note in placement_notes(series):
        click.echo(note)
    for schedule in data["schedules"]:
        if schedule["sweep"] != data["schedules"][0]["sweep"]:
            continue
        faults = schedule["faults"]
        click.echo(
            f"\n{schedule['scenario']}, seed {schedule['seed']}: {counted(len(faults), 'fault')}"
        )
        print_columns([_fault_row(fault) for fault in faults[:_MOST_FAULTS_SHOWN]], indent="  ")
        if len(faults) > _MOST_FAULTS_SHOWN:
            click.echo(f"  and {len(faults) - _MOST_FAULTS_SHOWN} more; --json has them all")


def headline(series: Series, trials: list[PlannedTrial]) -> str:
    takes_s = sum(planned.plan.trial_s for planned in trials)
    size = counted(len(trials), "trial")
    return f"{series.campaign.name}: {size}, about {format_countdown(takes_s)}"


def placement_notes(series: Series) -> list[str]:
    """Notes on hosts with unequal NICs, on routing configurations, and on the jobs' pace."""
    notes = (note for it in series.plans for note in (*_placement_notes(it), *it.routing_notes))
    return [printable(note) for note in (*dict.fromkeys(notes), *_pace_notes(series))]


def _pace_notes(series: Series) -> Iterator[str]:
    """Each note once, with the points of the sweep that it is about, unless it is about all."""
    from testbed.campaign import pace

    points: dict[str, dict[str, None]] = {}
    for plan, trial in (block[0] for block in series.blocks):
        notes = [f"Warning: {warning}" for warning in plan.warnings]
        if plan.chosen:
            why = "Chosen so that the links set the pace on this machine"
            notes.insert(0, f"{why}: {pace.describe(plan.chosen)}")
        for note in notes:
            point = " ".join(f"{key}={value}" for key, value in trial.sweep.items())
            points.setdefault(note, {})[point] = None
    for note, where in points.items():
        at_some = len(where) < len(series.plans)
        yield (
            note + f" (where the sweep has {first_few(list(where), _MOST_POINTS_SHOWN)})" * at_some
        )


def _placement_notes(plan: Plan) -> Iterator[str]:
    fabric = plan.fabric
    if hosts := plan.hosts_left_out:
        why = f"with fewer NICs than the compute hosts' {fabric.nics}"
        yield f"Left out of the workload, {why}: {_host_list(hosts)}"
    for placed in (placed for placed in plan.jobs if placed.settings.binds_to_rails):
        shared = plan.campaign.workload.kind == "shared"
        yield from _rail_notes(
            f"Job {placed.settings.name}" if shared else "The job", placed, fabric
        )


def _rail_notes(name: str, placed: PlacedJob, fabric: Fabric) -> Iterator[str]:
    from testbed.fabric.alignment import misaligned

    job = placed.settings
    rails = fabric.rails_shared_by(job.hosts)
    misaligned_rails = list(misaligned(fabric, job.pattern))
    if wider := [host for host in job.hosts if fabric.rails_of(host) > rails]:
        narrow = [host for host in job.hosts if host not in wider]
        note = (
            f"{name} uses {counted(rails, 'rail')}, since there are no more on {_host_list(narrow)}"
        )
        lenders = {
            port.node for rail in misaligned_rails for port in rail.borrowed if port.number >= rails
        }
        if idle := [host for host in wider if host not in lenders]:
            note += f"; the other NICs of {_host_list(idle)} stay idle until a fault"
        yield note
    for rail, ports, borrowed in misaligned_rails:
        ends = _host_list([f"{port.node}:{port.name}" for port in ports])
        note = f"{name} is not aligned on its rail {rail}, since {ends} are cabled to unlike rails"
        if borrowed:
            exits = _host_list([f"{port.node}:{port.name}" for port in borrowed])
            yield f"{note}; that traffic also takes {exits}, which may slow every step"
        else:
            yield f"{note}; that traffic crosses from one rail to another"


def _host_list(hosts: list[str]) -> str:
    return first_few(hosts, _MOST_HOSTS_SHOWN)


def _overview(plan: Plan) -> list[tuple[str, str]]:
    from testbed.spec.units import TIME

    campaign, fabric = plan.campaign, plan.fabric
    sizes = {"host": len(fabric.hosts), "rail": fabric.nics, "link": len(fabric.links)}
    others = [printable(network.name) for network in fabric.other_networks]
    return [
        ("fabric", ", ".join(counted(number, noun) for noun, number in sizes.items())),
        *([("", f"the back end alone; the job leaves out {join(others)}")] if others else []),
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
        what = f"{job.engine} {placed.title}, {step}"
        if job.command:
            what = f"runs {printable(placed.title)}, as under {job.engine}"
        yield (
            f"job {job.name}" if workload.kind == "shared" else "workload",
            what,
        )
        yield "", _transport(job)
        if training := job.training:
            every = f"{training.checkpoint}, every {counted(training.checkpoint_every, 'step')}"
            spares = f" ({' '.join(training.spares)})" if training.spares else ""
            saves = "none" if training.checkpoint == "none" else every
            yield "", f"recovery: {training.recovery}{spares}; checkpoints: {saves}"
        neighbours = [o.settings.name for o in plan.jobs if o is not placed and o.meets(placed)]
        if neighbours or list(job.hosts) != plan.fabric.hosts:
            sharing = f"; shares links with {', '.join(neighbours)}" if neighbours else ""
            yield "", f"on {_host_list(list(job.hosts))}{sharing}"


def _transport(job: JobSettings) -> str:
    from testbed.spec.retries import NEVER_NS

    over = f"over {job.runner.transport}{', pinned to its NICs' * job.pinned}"
    hang = f"a step of {format_duration(job.step_limit_ns, 'exact')}"
    if not job.retries:
        return f"{over}; dies after {hang}"
    if (timeout_ns := job.retries.timeout_ns) == NEVER_NS:
        return f"{over}; has no ACK timeout, so it dies only after {hang}"
    survives = f"survives an outage under {job.retries.count} × {format_duration(timeout_ns)}"
    fatal = format_duration(job.retries.survives_ns + timeout_ns)
    return f"{over}; {survives}, and dies after {fatal} unacknowledged, or {hang}"


def _fault_row(fault: dict[str, Any]) -> tuple[str, ...]:
    length_s = fault["duration_s"]
    length = "for good" if length_s is None else f"for {format_duration(length_s * 1e9, 'setting')}"
    what = (fault[key] or "" for key in ("kind", "target", "mode"))
    return (f"{fault['onset_s']:7.3f}s", *what, length, fault["class"])


def _describe(series: Series) -> dict[str, Any]:
    from testbed.campaign import pace

    keys = ("scenario", "detector", "response", "seed", "sweep")
    return {
        "campaign": series.campaign.as_written(),
        "estimated_s": round(sum(planned.plan.trial_s for planned in series.trials), 1),
        "jobs": [
            {
                "job": job.settings.name,
                "hosts": job.settings.hosts,
                "rails": series.plans[0].fabric.rails_shared_by(job.settings.hosts),
                "transport": job.settings.runner.transport,
                "pinned": job.settings.pinned,
                "ideal_step_ms": round(job.ideal_step_ns / 1e6, 3),
            }
            for job in series.plans[0].jobs
        ],
        "hosts_left_out": series.plans[0].hosts_left_out,
        "networks_left_out": [network.name for network in series.plans[0].fabric.other_networks],
        "chosen": [pace.as_written(plan.chosen) for plan in series.plans],
        "warnings": [list(plan.warnings) for plan in series.plans],
        "notes": placement_notes(series),
        "trials": [
            {"trial": trial.name} | {key: getattr(trial, key) for key in keys}
            for _, trial in series.trials
        ],
        "schedules": list(map(_schedule, series.blocks)),
    }


def _schedule(block: Block) -> dict[str, Any]:
    plan, trial = block[0]
    faults = [
        {
            "fault": fault.id,
            "kind": fault.kind,
            "mode": fault.mode,
            "target": fault.target,
            "onset_s": fault.at_ns / 1e9,
            "duration_s": fault.duration_ns and fault.duration_ns / 1e9,
            "class": fault.classify(plan.campaign.workload.stall_limit_ns),
        }
        for fault in trial.schedule
    ]
    return {"scenario": trial.scenario, "seed": trial.seed, "sweep": trial.sweep, "faults": faults}
