"""Remedies side by side: each one's year by both methods, and what it saves against the first."""

from dataclasses import dataclass

from testbed.fleet.costs import Year, all_jobs, year
from testbed.fleet.inputs import Inputs
from testbed.fleet.job_class import Jobs
from testbed.fleet.remedies import Remedy
from testbed.fleet.simulation import Simulator
from testbed.fleet.uncertainty import Interval, draws, interval
from testbed.fleet.values import Values

_LEAST_PROGRESS = 0.001


@dataclass(frozen=True)
class Estimate:
    jobs: Jobs
    """The largest."""
    closed_form: Year
    simulated: Year
    closed_form_holds: bool
    drawn: list[Year]
    """By the closed form, over the inputs' ranges."""

    @property
    def year(self) -> Year:
        return self.closed_form if self.closed_form_holds else self.simulated

    @property
    def correction(self) -> float:
        """Where the simulation gives the dollars, their interval moves by as much."""
        return self.year.dollars - self.closed_form.dollars


@dataclass(frozen=True)
class Row(Estimate):
    first: Estimate

    @property
    def remedy(self) -> Remedy:
        return self.jobs.remedy

    @property
    def makes_progress(self) -> bool:
        return self.year.goodput >= _LEAST_PROGRESS

    @property
    def saving(self) -> float:
        return self.first.year.dollars - self.year.dollars

    @property
    def goodput_interval(self) -> Interval:
        shift = self.year.goodput - self.closed_form.goodput
        low, high = interval([one.goodput + shift for one in self.drawn], self.year.goodput)
        return max(0, low), min(1, high)

    @property
    def dollars_interval(self) -> Interval:
        low, high = interval(
            [one.dollars + self.correction for one in self.drawn], self.year.dollars
        )
        return max(0, low), high

    @property
    def saving_interval(self) -> Interval:
        pairs, shift = (
            zip(self.first.drawn, self.drawn, strict=True),
            self.first.correction - self.correction,
        )
        return interval(
            [before.dollars - after.dollars + shift for before, after in pairs], self.saving
        )


def compare(
    remedies: list[Remedy], inputs: Inputs, values: Values, simulator: Simulator, seed: int
) -> list[Row]:
    estimates = []
    for remedy in remedies:
        jobs, drawn = all_jobs(inputs, remedy), draws(inputs, values, remedy, seed)
        holds = all(some.closed_form_holds for some in jobs)
        estimates.append(Estimate(jobs[0], year(jobs), year(jobs, simulator.run), holds, drawn))
    return [Row(**vars(estimate), first=estimates[0]) for estimate in estimates]
