"""All of a campaign's trials, over every point of its sweep, and the order in which they run."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, product
from typing import NamedTuple

from testbed.campaign import pace
from testbed.campaign.plan import Plan, Trial, make_plan, numbered
from testbed.errors import InputError, printable
from testbed.fabric.graph import Fabric
from testbed.spec import limits
from testbed.spec.campaign import Campaign
from testbed.spec.load import CampaignFile
from testbed.spec.sweep import Point, cell


class PlannedTrial(NamedTuple):
    """A trial, with the plan of its point of the sweep."""

    plan: Plan
    trial: Trial


Block = list[PlannedTrial]
"""The trials that meet one schedule, and so are compared in pairs."""


@dataclass(frozen=True)
class Series:
    campaign: Campaign
    plans: list[Plan]
    """One for each point of the sweep."""
    blocks: list[Block]
    """In the order in which they run. The order of detectors and responses rotates from block to
    block, and one seed is finished before the next, so a machine that drifts favours none."""
    fabric_is_given: bool = False
    """The caller gave a fabric, so the campaign's own topology was not used."""

    @property
    def trials(self) -> list[PlannedTrial]:
        return [planned for block in self.blocks for planned in block]


def make_series(
    file: CampaignFile, fabric: Fabric | None = None, *, simulated: bool = False
) -> Series:
    """`fabric` stands in for the campaign's topology."""
    if fabric and any(key.startswith("topology") for key in file.campaign.sweep or ()):
        raise InputError(
            "a fabric that is given stands in for the topology, so that cannot be swept"
        )
    plans: list[Plan] = []
    faults = 0
    by_seed: dict[int, dict[tuple[int, str], Block]] = defaultdict(lambda: defaultdict(list))
    points: list[tuple[Point, CampaignFile]] = []
    try:
        for point, point_file in file.points():
            plan = make_plan(point_file, fabric, simulated=simulated)
            faults += sum({(it.seed, it.scenario): len(it.schedule) for it in plan.trials}.values())
            _check_size(faults, sum(len(each.trials) for each in (*plans, plan)))
            plans.append(plan)
            points.append((point, point_file))
    except InputError as error:
        raise _at_point(error, file.campaign, len(plans)) from None
    plans = _at_one_rate([point_file for _, point_file in points], plans)
    for index, ((point, _), plan) in enumerate(zip(points, plans, strict=True)):
        for trial in plan.trials:
            block = by_seed[trial.seed][index, trial.scenario]
            block.append(PlannedTrial(plan, replace(trial, sweep=point)))
    blocks = [block for of_seed in by_seed.values() for block in of_seed.values()]
    campaign = pace.with_values(file.campaign, {} if file.campaign.sweep else plans[0].chosen)
    return Series(
        campaign, plans, _number_and_rotate(blocks, len(blocks) // len(by_seed)), bool(fabric)
    )


def _at_one_rate(files: list[CampaignFile], plans: list[Plan]) -> list[Plan]:
    """Points on the same topology all get the lowest rate that was chosen for any of them.

    Otherwise the rate would vary along with what is swept.
    """
    rates = [
        (file.campaign.topology, plan.chosen[pace.RATE_KEY])
        for file, plan in zip(files, plans, strict=True)
        if pace.RATE_KEY in plan.chosen
    ]
    plans = list(plans)
    for index, (file, plan) in enumerate(zip(files, plans, strict=True)):
        lowest = min((bps for of, bps in rates if of == file.campaign.topology), default=None)
        if lowest and lowest != plan.chosen.get(pace.RATE_KEY):
            chosen = {**plan.chosen, pace.RATE_KEY: lowest}
            slower = replace(file, campaign=pace.with_values(file.campaign, chosen))
            with suppress(InputError):  # this point keeps its own rate, which `plan` shows
                plans[index] = replace(make_plan(slower), chosen=chosen)
    return plans


def _number_and_rotate(blocks: list[Block], blocks_per_seed: int) -> list[Block]:
    """Number the trials, and rotate each block so that the same detector is not always first."""
    total, numbers, ordered = sum(map(len, blocks)), count(1), []
    for index, block in enumerate(blocks):
        named = [PlannedTrial(plan, numbered(trial, next(numbers), total)) for plan, trial in block]
        first = sum(divmod(index, blocks_per_seed)) % len(block)
        ordered.append(named[first:] + named[:first])
    return ordered


def _check_size(faults: int, trials: int) -> None:
    if faults > limits.SCHEDULED_FAULTS:
        raise InputError(f"past the limit of {limits.SCHEDULED_FAULTS:,} faults in all")
    if trials > limits.TRIALS:
        raise InputError(f"past the limit of {limits.TRIALS:,} trials")


def _at_point(error: InputError, campaign: Campaign, index: int) -> InputError:
    """The error, with the values of the sweep's point at which it arose."""
    if not campaign.sweep:
        return error
    values = list(product(*campaign.sweep.values()))[index]
    where = ", ".join(
        f"{key}={cell(value)}" for key, value in zip(campaign.sweep, values, strict=True)
    )
    return InputError(f"{error} (where the sweep has {printable(where)})")
