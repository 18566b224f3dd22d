"""A campaign's jobs, each placed on the fabric and checked against it."""

from dataclasses import dataclass

from testbed.errors import FieldError, at_field
from testbed.fabric.graph import Fabric
from testbed.fabric.ideal import Pattern, healthy_loads, ideal_step_ns
from testbed.fabric.placement import place
from testbed.jobs.settings import JobSettings
from testbed.spec import limits
from testbed.spec.units import MS, SIZE, TIME
from testbed.spec.workload import Job, Shared, Workload


@dataclass(frozen=True)
class PlacedJob:
    settings: JobSettings
    ideal_step_ns: int
    """With the fabric to itself."""
    links: tuple[str, ...]
    """Those that its rings may take in a healthy fabric."""

    def meets(self, other: "PlacedJob") -> bool:
        return not set(self.links).isdisjoint(other.links)


def place_jobs(workload: Workload, fabric: Fabric) -> tuple[PlacedJob, ...]:
    """In the order written, around the hosts that any job names."""
    named = (job.hosts for job in workload.jobs.values() if isinstance(job.hosts, tuple))
    taken = {host for hosts in named for host in hosts}
    placed: list[PlacedJob] = []
    for number, (name, job) in enumerate(workload.jobs.items()):
        with at_field(*(("jobs", name) if isinstance(workload, Shared) else ())):
            hosts = place(job, fabric, taken)
            taken.update(hosts if job.hosts else ())
            _check_size(job, len(hosts), fabric, [other.settings for other in placed])
            settings = JobSettings(name, job.engine, job.size, job.stall_limit, hosts, number)
            placed.append(_route(settings, fabric))
    return tuple(placed)


def _check_size(job: Job, ranks: int, fabric: Fabric, others: list[JobSettings]) -> None:
    if (total := ranks + sum(len(other.hosts) for other in others)) > limits.RANKS:
        what = f"{total} ranks over all jobs are" if others else f"a job on {ranks} hosts is"
        raise FieldError(f"{what} past the limit of {limits.RANKS}; use fewer, or `workload: none`")
    spare_bytes = limits.STEP_BYTES - sum(other.size_bytes * len(other.hosts) for other in others)
    least, most = 4 * ranks * fabric.rails, spare_bytes // ranks
    if not least <= job.size <= most:
        sizes = f"{SIZE.show(least)} to {SIZE.show(most)}"
        raise FieldError(
            f"{SIZE.show(job.size)} is outside this fabric's limits of {sizes}", "size"
        )


def _route(job: JobSettings, fabric: Fabric) -> PlacedJob:
    ideal_ns = ideal_step_ns(fabric, job.size_bytes, Pattern(job.hosts))
    if job.stall_limit_ns < 2 * ideal_ns:
        message = f"a healthy step takes {TIME.show(ideal_ns // MS * MS)} at these link rates"
        raise FieldError(f"{message}: allow at least twice that, or lower size", "stall_limit")
    used = {port.link for port in healthy_loads(fabric, Pattern(job.hosts))}
    return PlacedJob(job, ideal_ns, tuple(link.name for link in fabric.links if link in used))
