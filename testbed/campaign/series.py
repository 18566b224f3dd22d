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
    try:
        for point, point_file in file.points():
            plan = make_plan(point_file, fabric, simulated=simulated)
            for trial in plan.trials:
                block = by_seed[trial.seed][len(plans), trial.scenario]
                faults += 0 if block else len(trial.schedule)
                block.append(PlannedTrial(plan, replace(trial, sweep=point)))
            _check_size(faults, sum(len(each.trials) for each in (*plans, plan)))
            plans.append(plan)
    except InputError as error:
        raise _at_point(error, file.campaign, len(plans)) from None
    blocks = [block for of_seed in by_seed.values() for block in of_seed.values()]
    return Series(
        file.campaign, plans, _number_and_rotate(blocks, len(blocks) // len(by_seed)), bool(fabric)
    )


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
