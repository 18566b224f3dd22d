"""Has the links, and not the CPU, set the pace of a live lab's jobs.

A rate or a size that the campaign gives is never changed. If it cannot work, the plan has a warning
with values that can. One that the campaign leaves out is chosen, but only if its default is too
much for this machine.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel

from testbed.campaign import cpu_load
from testbed.campaign.cpu_load import Load
from testbed.errors import InputError
from testbed.spec import limits
from testbed.spec.campaign import Campaign
from testbed.spec.topology import DEFAULT_RATE, Mininet
from testbed.spec.units import RATE, SIZE, S
from testbed.spec.workload import Shared
from testbed.text.durations import format_duration
from testbed.text.wording import counted, join

if TYPE_CHECKING:
    from testbed.campaign.plan import Plan

Values = Mapping[str, int]
"""Rates and sizes, by their keys as for `--set`."""
_Model = TypeVar("_Model", bound=BaseModel)

RATE_KEY = "topology.rate"

_SMALL_NICS = 32  # jobs with no more than this in all have the same defaults on every machine
_CHOOSE_BELOW, _WARN_BELOW = 0.9, 0.7  # of the links' pace; the second is inconclusive
_SHARES_TO_USE = (0.5, 0.7)  # of the spare CPU, which leaves room for a slower machine
_MOST_SHARE = 1 / _CHOOSE_BELOW  # only where longer steps would break one of the job's limits
_KEPT_FOR_DETECTORS = 0.5  # cores, whichever they are, so that all of them meet the same job
_LEAST_ROW_BYTES = 2048  # a shorter message costs as much CPU, and more of it is headers
_FEWEST_STEPS = 4  # one for a fault to hit, and three to show that the job is back at full speed
_ROUND_NUMBERS = (80, 60, 50, 40, 30, 25, 20, 15, 12, 10)


def settle(plan: "Plan", replan: Callable[[Campaign], "Plan"], *, fabric_is_given: bool) -> "Plan":
    """The plan with values chosen for this machine, and with warnings about those that remain."""
    if not plan.jobs or any(job.settings.command for job in plan.jobs):
        return plan  # what a user's own program sends is not known
    jobs = [job.settings for job in plan.jobs]
    nics = sum(len(job.hosts) * plan.fabric.rails_shared_by(job.hosts) for job in jobs)
    spare = _left_by(_KEPT_FOR_DETECTORS)
    is_too_much = nics > _SMALL_NICS and _share_of_pace(Load.of(plan), spare) < _CHOOSE_BELOW
    if is_too_much:
        plan = _with_choice(plan, replan, spare, fabric_is_given)
    return replace(plan, warnings=tuple(_warnings(plan, replan, fabric_is_given)))


def _with_choice(
    plan: "Plan", replan: Callable[[Campaign], "Plan"], spare: float, fabric_is_given: bool
) -> "Plan":
    """The jobs get more of the CPU only if they need it to keep a limit, or for enough steps.

    Nothing is chosen if a value that was given would leave the CPU setting the pace all the same.
    """
    with_few_steps = None
    for share in (*_SHARES_TO_USE, _MOST_SHARE):
        if with_few_steps and share == _MOST_SHARE:
            break
        if not (values := _choose(plan, share * spare, fabric_is_given)):
            continue
        try:
            chosen = replace(replan(with_values(plan.campaign, values)), chosen=values)
        except InputError:
            continue  # if none will do, a warning says what is in their way
        if _share_of_pace(Load.of(chosen), spare) < _WARN_BELOW:
            continue
        if not _longer_duration(plan, chosen.ideal_step_ns):
            return chosen
        with_few_steps = with_few_steps or chosen
    return with_few_steps or plan


def with_values(campaign: Campaign, values: Values) -> Campaign:
    for key, value in values.items():
        campaign = _with_value(campaign, key.split("."), value)
    return campaign


def as_written(values: Values) -> dict[str, str]:
    return {key: (RATE if key == RATE_KEY else SIZE).show(value) for key, value in values.items()}


def describe(values: Values) -> str:
    return join([f"{key}={value}" for key, value in as_written(values).items()])


def leaves_rate_out(plan: "Plan") -> bool:
    """An imported file's rate counts as left out if the default has taken the place of its own."""
    topology = plan.campaign.topology
    if isinstance(topology, Mininet) or _gives(topology, "rate", "spine_rate", "core_rate"):
        return False
    return plan.fabric.host_rate_bps == RATE.parse(DEFAULT_RATE)


def _choose(plan: "Plan", cores: float, fabric_is_given: bool) -> Values:
    """Empty if nothing that the campaign leaves out can help."""
    jobs = plan.campaign.workload.jobs
    free = [name for name in _resizable(plan) if not _gives(jobs[name], "size")]
    if leaves_rate_out(plan) and not fabric_is_given:
        return _changes(_slowed(plan, free, cores))
    load = Load.of(plan)
    while free and load.step_ns() * _FEWEST_STEPS <= plan.campaign.duration:
        if load.cores <= cores:
            return _changes(load)
        load = replace(load, sizes={**load.sizes, **{it: 2 * load.sizes[it] for it in free}})
    return {}


def _slowed(plan: "Plan", resizable: list[str], cores: float) -> Load:
    """The jobs at the fastest round rate that these cores keep up with, or else at the slowest."""
    load = Load.of(plan)
    sizes = dict(load.sizes)
    for job in (job.settings for job in plan.jobs if job.settings.name in resizable):
        rows = len(job.hosts) * plan.fabric.rails_shared_by(job.hosts)
        sizes[job.name] = max(job.size_bytes, rows * _LEAST_ROW_BYTES)
    slowest_link = min(link.rate_bps for link in plan.fabric.links) / load.rate_bps
    rates = (number * 10**power for power in range(9, 3, -1) for number in _ROUND_NUMBERS)
    for rate_bps in rates:
        if rate_bps <= load.rate_bps and rate_bps * slowest_link >= limits.RATE_BPS[0]:
            load = Load(plan, sizes, rate_bps)
            if load.cores <= cores:
                break
    return load


def _warnings(
    plan: "Plan", replan: Callable[[Campaign], "Plan"], fabric_is_given: bool
) -> Iterator[str]:
    needs = (cpu_load.detector_cores(it, plan.fabric) for it in plan.detectors.values())
    load, spare = Load.of(plan), _left_by(max(needs))
    if _share_of_pace(load, spare) >= _WARN_BELOW:
        if longer := _longer_duration(plan, plan.ideal_step_ns):
            yield (
                f"a step takes {format_duration(plan.ideal_step_ns)}, so a trial has too few to "
                f"show the job's recovery from a fault; use {longer}"
            )
        return
    yield (
        f"the CPU and not the links would set the pace on {counted(cpu_load.cores(), 'core')}, "
        f"with steps of about {format_duration(load.step_ns(spare))} against an ideal "
        f"{format_duration(plan.ideal_step_ns)}, so trials would be inconclusive; "
        f"{_advice(plan, replan, fabric_is_given)}"
    )


def _advice(plan: "Plan", replan: Callable[[Campaign], "Plan"], fabric_is_given: bool) -> str:
    """The lightest load that keeps the jobs' limits, or else the lightest and what it breaks."""
    spare, refused = _left_by(_KEPT_FOR_DETECTORS), None
    for share in _SHARES_TO_USE:
        slowed = _slowed(plan, _resizable(plan), share * spare)
        if not (values := _changes(slowed)) or slowed.cores > spare:
            continue
        advice = f"use {describe(values)}"
        topology = plan.campaign.topology
        if (
            fabric_is_given
            or isinstance(topology, Mininet)
            or _gives(topology, "spine_rate", "core_rate")
        ):
            advice += ", with every link's rate lowered in proportion"
        if longer := _longer_duration(plan, slowed.step_ns()):
            advice += f", and {longer}"
        try:
            replan(with_values(plan.campaign, values))
        except InputError as error:
            refused = refused or f"{advice}. Those need one more change: {error}"
        else:
            return advice
    return refused or "use fewer hosts or rails"


def _longer_duration(plan: "Plan", step_ns: float) -> str | None:
    """A setting that leaves enough steps after the faults, if the trial has too few in all."""
    duration_ns, needed_ns = plan.campaign.duration, _FEWEST_STEPS * step_ns
    faults = [fault for trial in plan.trials for fault in trial.schedule]
    if not faults or duration_ns >= needed_ns:
        return None
    last_ns = max(min(duration_ns, fault.at_ns + (fault.duration_ns or 0)) for fault in faults)
    return f"duration={math.ceil((last_ns + needed_ns) / S)}s"


def _share_of_pace(load: Load, spare: float) -> float:
    return load.step_ns() / load.step_ns(spare)


def _left_by(detector_cores: float) -> float:
    """A detector that takes over half of the machine has a problem that no rate can mend."""
    return max(cpu_load.cores() - detector_cores, cpu_load.cores() / 2)


def _resizable(plan: "Plan") -> list[str]:
    """A training job's size is that of its model, so it is left alone."""
    return [job.settings.name for job in plan.jobs if not job.settings.training]


def _changes(load: Load) -> Values:
    now, shared = Load.of(load.plan), isinstance(load.plan.campaign.workload, Shared)
    values = {RATE_KEY: load.rate_bps} if load.rate_bps != now.rate_bps else {}
    for name, size_bytes in load.sizes.items():
        if size_bytes != now.sizes[name]:
            values[f"workload.jobs.{name}.size" if shared else "workload.size"] = size_bytes
    return values


def _gives(model: BaseModel, *keys: str) -> bool:
    return any(key in model.model_fields_set and getattr(model, key) for key in keys)


def _with_value(model: _Model, path: list[str], value: int) -> _Model:
    key, *rest = path
    inner = getattr(model, key)
    if isinstance(inner, dict):
        inner = inner | {rest[0]: _with_value(inner[rest[0]], rest[1:], value)}
    else:
        inner = _with_value(inner, rest, value) if rest else value
    return model.model_copy(update={key: inner})
