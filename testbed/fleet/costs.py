"""From the shares of the jobs' time to a fleet's year, in GPU-hours, staff hours and dollars."""

from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from testbed.fleet.failures import failures
from testbed.fleet.inputs import HOUR_S, YEAR_S, Inputs
from testbed.fleet.job_class import Jobs
from testbed.fleet.remedies import Remedy
from testbed.fleet.timeline import Shares

Method = Callable[[Jobs], Shares]


class Year(NamedTuple):
    goodput: float
    """Over all the GPUs that are paid for, spares included."""
    losses: dict[str, float]
    """Where the rest goes."""
    spare_nodes: int
    lost_gpu_hours: float
    staff_hours: float
    dollars: float
    """For both."""


def all_jobs(inputs: Inputs, remedy: Remedy) -> list[Jobs]:
    """The largest first."""
    changed = remedy.applied_to(inputs)
    return [Jobs(changed, remedy, size) for size in sorted(inputs.job_sizes, reverse=True)]


def year(jobs: list[Jobs], method: Method = Jobs.closed_form) -> Year:
    inputs, each = jobs[0].inputs, list(map(method, jobs))
    spares = sum(some.spares for some in jobs)
    paid_for = inputs.gpus + spares * inputs.gpus_per_node
    in_jobs = inputs.gpus / paid_for
    mean = Shares(*(in_jobs * fmean(shares) for shares in zip(*each, strict=True)))
    losses = mean._asdict() | {"idle_spares": 1 - in_jobs}
    lost_hours = paid_for * (1 - losses.pop("goodput")) * YEAR_S / HOUR_S
    # A failure that finds its job down already is the same incident.
    pairs = zip(jobs, each, strict=True)
    incidents = sum(some.staff_hours * (1 - shares.recovery) for some, shares in pairs)
    repairs = sum(failure.per_year for failure in failures(inputs) if failure.is_repaired)
    staff_hours = incidents + repairs * inputs.repair_hours
    dollars = lost_hours * inputs.price + staff_hours * inputs.staff_rate
    return Year(mean.goodput, losses, spares, lost_hours, staff_hours, dollars)
