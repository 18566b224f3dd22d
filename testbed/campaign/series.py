"""All of a campaign's trials, over every point of its sweep, and the order in which they run."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count, product
from typing import NamedTuple

from testbed.campaign.plan import Plan, Trial, make_plan, numbered
from testbed.errors import InputError, printable
from testbed.fabric.graph import Fabric
from testbed.spec import limits
from testbed.spec.campaign import Campaign
from testbed.spec.load import CampaignFile
from testbed.spec.sweep import cell


class PlannedTrial(NamedTuple):
    plan: Plan
    trial: Trial


Block = list[PlannedTrial]
"""The trials that meet one schedule, and so are compared in pairs."""


@dataclass(frozen=True)
class Series:
    campaign: Campaign
    plans: list[Plan]
    """One for each point."""
    blocks: list[Block]
    """In the order in which they run. Each contender goes first in its turn, and every scenario
    and point has had a seed before any has the next, so a machine that drifts favours none."""
    fabric_is_given: bool = False
    """So the campaign's own topology was not used."""

    @property
    def turns(self) -> list[PlannedTrial]:
        return [turn for block in self.blocks for turn in block]


def make_series(file: CampaignFile, fabric: Fabric | None = None) -> Series:
    """`fabric` stands in for the campaign's topology."""
    if fabric and any(key.startswith("topology") for key in file.campaign.sweep or ()):
        raise InputError(
            "a fabric that is given stands in for the topology, so that cannot be swept"
        )
    plans: list[Plan] = []
    faults = 0
    by_seed: dict[int, dict[tuple[int, str], Block]] = defaultdict(lambda: defaultdict(list))
    try:
        for point, its_file in file.points():
            plan = make_plan(its_file, fabric)
            for trial in plan.trials:
                block = by_seed[trial.seed][len(plans), trial.scenario]
                faults += 0 if block else len(trial.schedule)
                block.append(PlannedTrial(plan, replace(trial, sweep=point)))
            _check_size(faults, sum(len(one.trials) for one in (*plans, plan)))
            plans.append(plan)
    except InputError as error:
        raise _at_point(error, file.campaign, len(plans)) from None
    blocks = [block for its_blocks in by_seed.values() for block in its_blocks.values()]
    return Series(
        file.campaign, plans, _in_order(blocks, len(blocks) // len(by_seed)), bool(fabric)
    )


def _in_order(blocks: list[Block], for_a_seed: int) -> list[Block]:
    total, numbers, ordered = sum(map(len, blocks)), count(1), []
    for index, block in enumerate(blocks):
        named = [PlannedTrial(plan, numbered(trial, next(numbers), total)) for plan, trial in block]
        first = sum(divmod(index, for_a_seed)) % len(block)
        ordered.append(named[first:] + named[:first])
    return ordered


def _check_size(faults: int, trials: int) -> None:
    if faults > limits.SCHEDULED_FAULTS:
        raise InputError(f"past the limit of {limits.SCHEDULED_FAULTS:,} faults in all")
    if trials > limits.TRIALS:
        raise InputError(f"past the limit of {limits.TRIALS:,} trials")


def _at_point(error: InputError, campaign: Campaign, index: int) -> InputError:
    if not campaign.sweep:
        return error
    values = list(product(*campaign.sweep.values()))[index]
    where = ", ".join(
        f"{key}={cell(value)}" for key, value in zip(campaign.sweep, values, strict=True)
    )
    return InputError(f"{error} (where the sweep has {printable(where)})")
