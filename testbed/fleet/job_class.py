"""The jobs of one size under one remedy, and their closed form.

Failures are a Poisson process, so a job is up when no earlier failure's outage covers the moment,
and then stays up for an exponential time. With one fixed outage, that is Daly's formula.
"""

import math
from dataclasses import dataclass
from functools import cached_property

from testbed.fleet.failures import Failure, failures
from testbed.fleet.inputs import YEAR_S, Inputs
from testbed.fleet.poisson import chance_of_at_least, stock_for
from testbed.fleet.remedies import (
    Blow,
    Checkpointing,
    Remedy,
    blow,
    checkpointing,
    out_of_pool_s,
    treatment,
)
from testbed.fleet.timeline import Shares, Slowing

_NEGLIGIBLE_SHORTAGE = 0.02


@dataclass(frozen=True)
class Jobs:
    inputs: Inputs
    """With the remedy's changes."""
    remedy: Remedy
    gpus: int
    """Of one job."""

    @property
    def count(self) -> float:
        return self.inputs.gpus / len(self.inputs.job_sizes) / self.gpus

    @cached_property
    def rates(self) -> dict[Failure, float]:
        """A second, for one job."""
        share = self.gpus / self.inputs.gpus
        rates = dict.fromkeys(every := failures(self.inputs), 0.0)
        for failure in every:
            rates[failure] += failure.per_year * share / YEAR_S
        return rates

    def treated_by(self, *ways: str) -> dict[Failure, float]:
        given = self.remedy, self.inputs
        return {one: rate for one, rate in self.rates.items() if treatment(one, *given) in ways}

    @cached_property
    def mttf_s(self) -> float:
        """Between the failures that send the job back to a checkpoint."""
        rate = sum(self.treated_by("restart", "spare").values())
        return 1 / rate if rate else math.inf

    @property
    def saving(self) -> Checkpointing:
        return checkpointing(self.inputs, self.mttf_s)

    @property
    def slowing(self) -> Slowing:
        return Slowing(
            1 - self.inputs.degraded_ratio, min(1, self.inputs.gpus_per_node / self.gpus)
        )

    @cached_property
    def _nodes_away(self) -> float:
        """On average, from these jobs' pool of spares."""
        swaps = self.treated_by("spare").items()
        return self.count * sum(r * out_of_pool_s(self.inputs, one.outage_s) for one, r in swaps)

    @property
    def spares_for_risk(self) -> int:
        """A failure needs one more than are away already."""
        return stock_for(self._nodes_away, self.inputs.risk) + 1 if self.treated_by("spare") else 0

    @property
    def spares(self) -> int:
        if self.remedy.recovery != "spare" or self.inputs.spare_nodes is None:
            return self.spares_for_risk
        return self.inputs.spare_nodes // len(self.inputs.job_sizes)

    @property
    def shortage(self) -> float:
        """The chance that a failure finds no spare."""
        return chance_of_at_least(self.spares, self._nodes_away) if self.treated_by("spare") else 0

    @property
    def closed_form_holds(self) -> bool:
        """It knows no repeat offenders, and never runs out of spares."""
        return not self.inputs.repeat_share and self.shortage <= _NEGLIGIBLE_SHORTAGE

    @property
    def staff_hours(self) -> float:
        """In a year, were the jobs always up. A swap with no spare is a full incident."""
        inputs = self.inputs
        hours = {"restart": inputs.incident_hours, "elastic": inputs.automated_hours}
        hours["spare"] = hours["elastic"] + self.shortage * (hours["restart"] - hours["elastic"])
        per_s = sum(each * sum(self.treated_by(way).values()) for way, each in hours.items())
        return per_s * self.count * YEAR_S

    def closed_form(self) -> Shares:
        blows = [
            [rate * seconds for seconds in blow(one, self.remedy, self.inputs, one.outage_s)]
            for one, rate in self.rates.items()
        ]
        load, slowing = Blow(*map(sum, zip(*blows, strict=True))), self.slowing
        up = math.exp(-load.down)
        grouped = up * math.exp(-load.regrouping)
        running = grouped * math.exp(-load.stalled)
        speed = 1 + slowing.failed_over * math.expm1(-load.failed_over)
        speed *= max(0, 1 - slowing.short_handed * load.short_handed)
        worked, saving = running * speed, self.saving
        useful = worked * _kept(saving, self.mttf_s * worked / up) if worked else 0.0
        saved = useful * saving.pause_s / saving.interval_s
        lost = max(0, worked - useful - saved)
        return Shares(useful, saved, lost, 1 - grouped, grouped - running, running - worked)


def _kept(saving: Checkpointing, mttf_s: float) -> float:
    """The share of the work that survives, if failures come after `mttf_s` of it on average."""
    if saving.interval_s == math.inf:
        return 1.0
    period_s = saving.interval_s + saving.pause_s
    if mttf_s == math.inf:
        return saving.interval_s / period_s
    if period_s > 500 * mttf_s:
        return 0.0
    survives = math.exp(-saving.lag_s / mttf_s)
    return survives * saving.interval_s / mttf_s / math.expm1(period_s / mttf_s)
