"""The second method: draws every failure, queues for spares, and plays the blows that follow.

The jobs' years are laid end to end as one timeline. Only their pool of spares runs on the common
calendar. Remedies that have the same failures meet the same draws.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

from testbed.fleet.failures import Failure
from testbed.fleet.inputs import YEAR_S, Inputs
from testbed.fleet.job_class import Jobs
from testbed.fleet.remedies import Blow, blow, out_of_pool_s
from testbed.fleet.timeline import Shares, Times, play

FEWEST_EVENTS, MOST_EVENTS = 300_000, 6_000_000
"""A small fleet is simulated for many years, and one with a flood of faults for less than one."""

_MOST_YEARS = 100_000
_MOST_REPEATS = 200  # of one fault


@dataclass(frozen=True)
class _Draw:
    onsets: Times
    outages_s: Times
    of: dict[Failure, NDArray[np.intp]]
    calendar_s: float
    span_s: float


class Simulator:
    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._last: dict[int, tuple[dict[Failure, float], _Draw]] = {}

    def years(self, jobs: Jobs) -> float:
        sizes, events = len(jobs.inputs.job_sizes), sum(jobs.rates.values()) * jobs.count * YEAR_S
        wanted = min(max(FEWEST_EVENTS / sizes, events), MOST_EVENTS / sizes)
        return min(_MOST_YEARS, wanted / events) if events else 1

    def run(self, jobs: Jobs) -> Shares:
        if (last := self._last.get(jobs.gpus)) is None or last[0] != jobs.rates:
            last = self._last[jobs.gpus] = jobs.rates, self._draw(jobs)
        draw = last[1]
        waits_s, blows = (
            _waits_for_spares(jobs, draw),
            np.zeros((len(Blow._fields), len(draw.onsets))),
        )
        for failure, where in draw.of.items():
            given = draw.outages_s[where], waits_s[where] if jobs.remedy.recovery == "spare" else 0
            for row, seconds in zip(
                blows, blow(failure, jobs.remedy, jobs.inputs, *given), strict=True
            ):
                if np.any(seconds):
                    row[where] = seconds
        return play(draw.onsets, Blow(*blows), draw.span_s, jobs.saving, jobs.slowing)

    def _draw(self, jobs: Jobs) -> _Draw:
        stream, rates = default_rng([self._seed, jobs.gpus]), np.array(list(jobs.rates.values()))
        calendar_s = self.years(jobs) * YEAR_S
        span_s = calendar_s * jobs.count
        count = stream.poisson(rates.sum() * span_s * (1 - jobs.inputs.repeat_share))
        onsets = np.sort(stream.uniform(0, span_s, count))
        kinds = np.searchsorted(np.cumsum(rates)[:-1], stream.uniform(0, rates.sum(), count))
        if jobs.inputs.repeat_share:
            onsets, kinds = _with_repeats(onsets, kinds, jobs.inputs, span_s, stream)
        of = {failure: np.flatnonzero(kinds == kind) for kind, failure in enumerate(jobs.rates)}
        outages_s = np.empty(len(onsets))
        for failure, where in of.items():
            luck = 1 if failure.is_brief else stream.standard_exponential(len(where))
            outages_s[where] = luck * failure.outage_s
        return _Draw(onsets, outages_s, of, calendar_s, span_s)


def _with_repeats(
    onsets: Times, kinds: NDArray[np.intp], inputs: Inputs, span_s: float, stream: Generator
) -> tuple[Times, NDArray[np.intp]]:
    """Each fault may come again to the same job, and so may its repeat."""
    generations = [(onsets, kinds)]
    for _ in range(_MOST_REPEATS):
        again = stream.random(len(onsets)) < inputs.repeat_share
        onsets = (onsets[again] + stream.exponential(inputs.repeat_gap, again.sum())) % span_s
        generations.append((onsets, kinds := kinds[again]))
    onsets, kinds = (np.concatenate(column) for column in zip(*generations, strict=True))
    order = np.argsort(onsets)
    return onsets[order], kinds[order]


def _waits_for_spares(jobs: Jobs, draw: _Draw) -> Times:
    """First come, first served: with s spares, the n-th request gets the (n - s)-th node back."""
    waits_s = np.zeros(len(draw.onsets))
    if asking := [draw.of[failure] for failure in jobs.treated_by("spare")]:
        requests = np.concatenate(asking)
        dates = draw.onsets[requests] % draw.calendar_s
        returns = np.sort(dates + out_of_pool_s(jobs.inputs, draw.outages_s[requests]))
        queue = np.argsort(dates)[jobs.spares :]
        waits_s[requests[queue]] = np.maximum(0, returns[: len(queue)] - dates[queue])
    return waits_s
