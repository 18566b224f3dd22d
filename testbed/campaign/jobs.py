"""A campaign's jobs, each placed on the fabric and checked against it."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import assert_never

from testbed.campaign import ack_wait, pinning, queue_pairs
from testbed.campaign.ack_wait import AckWait
from testbed.errors import FieldError, at_field
from testbed.fabric.alignment import align
from testbed.fabric.graph import ETHERNET_HEADER, Fabric
from testbed.fabric.ideal import healthy_loads, ideal_step_ns
from testbed.fabric.placement import describe_pool, free_for_spares, place
from testbed.fabric.routes import Router
from testbed.jobs.settings import JobSettings, Training, UserCommand
from testbed.spec import limits
from testbed.spec.command import Command
from testbed.spec.engines import TRAINING_ENGINE
from testbed.spec.responses import RESPONSE_KINDS
from testbed.spec.training import Train
from testbed.spec.units import MS, SIZE, TIME, S
from testbed.spec.workload import Job, Shared, Workload
from testbed.transport.roce import packets


@dataclass(frozen=True)
class PlacedJob:
    """A job with its hosts chosen, and with the links and step time that follow from them."""

    kind: str
    """The job's `kind` in the campaign: a collective's name, `train` or `command`."""
    title: str
    """What the job runs, as a sentence would name it."""
    settings: JobSettings
    ideal_step_ns: int
    """A step's time on an otherwise idle fabric, including compute. 0 for a user's command."""
    links: tuple[str, ...]
    """The links that the job's traffic may use in a healthy fabric."""
    ack_wait: AckWait = field(compare=False)

    def meets(self, other: "PlacedJob") -> bool:
        """Whether the two jobs may use the same link."""
        return not set(self.links).isdisjoint(other.links)

    def under(self, response: str, seed: int = 0) -> JobSettings:
        """The job's settings for a trial with this response and seed."""
        kind, job = RESPONSE_KINDS[response], self.settings
        roce = job.roce and replace(job.roce, moves_after_error=kind.moves_after_error)
        return replace(
            job, steered=kind.steers_ranks and job.runner.steerable, seed=seed, roce=roce
        )

    @property
    def trainers(self) -> tuple[str, ...]:
        """A training job's hosts and spares. Empty for any other job."""
        return self.settings.all_hosts if self.settings.training else ()


def check_remedies(workload: Workload, remedies: tuple[str, ...]) -> None:
    """Refuse a remedy for hosts unless the workload is a training job."""
    for index, policy in enumerate(remedies):
        if policy in ("cordon", "roll-back") and not isinstance(workload, Train):
            raise FieldError(
                "this needs a training job, as in `workload: train`", "remedies", index
            )


def check_responses(workload: Workload, responses: tuple[str, ...]) -> None:
    """Refuse a response that needs RoCE's error completion, if a job runs over TCP."""
    over_tcp = any(job.transport == "TCP" for job in workload.jobs.values())
    for index, response in enumerate(responses):
        if over_tcp and RESPONSE_KINDS[response].moves_after_error:
            message = f"{response} moves RoCE connections, and a job here runs over TCP"
            raise FieldError(f"{message}; use engine: roce, or failover", "responses", index)


def at_job(workload: Workload, name: str) -> AbstractContextManager[None]:
    """Places an error at the keys of this job, within the workload."""
    return at_field(*(("jobs", name) if isinstance(workload, Shared) else ()))


def align_for(workload: Workload, fabric: Fabric) -> Fabric:
    """Renumber the fabric so that the jobs' rails come first.

    A job that names no hosts is taken to use all compute hosts.
    """
    named = (job.hosts for job in workload.jobs.values())
    pools = (hosts if isinstance(hosts, tuple) else fabric.compute_hosts for hosts in named)
    # Placing the job reports a name that is no host's, together with its place in the file.
    known = ([host for host in pool if host in fabric.hosts] for pool in pools)
    return align(fabric, filter(None, known))


def place_jobs(
    workload: Workload,
    fabric: Fabric,
    remedies: tuple[str, ...] = (),
    capacity: limits.Capacity = limits.LIVE,
) -> tuple[Fabric, tuple[PlacedJob, ...]]:
    """Place the jobs in the order written, keeping clear of the hosts that any job names.

    Returns the fabric with their hosts pinned, and the jobs.
    """
    jobs: Mapping[str, Job | Train | Command] = workload.jobs
    named = (job.hosts for job in jobs.values() if isinstance(job.hosts, tuple))
    taken = {host for hosts in named for host in hosts}
    chosen: list[JobSettings] = []
    for number, (name, job) in enumerate(jobs.items()):
        with at_job(workload, name):
            settings = _settings(name, number, job, place(job, fabric, taken), fabric, remedies)
            settings = replace(settings, retries=job.retries, pinned=job.is_pinned)
            taken.update(settings.hosts if job.hosts else ())
            _check_size(settings, fabric, chosen, capacity)
            if isinstance(job, Job):
                settings = queue_pairs.configure(job, settings, fabric, chosen, capacity)
            chosen.append(settings)
    fabric, placed = pinning.pin(fabric, chosen), []
    for job, settings, wait in zip(
        jobs.values(), chosen, ack_wait.ack_waits(fabric, chosen), strict=True
    ):
        with at_job(workload, settings.name):
            pinning.check(fabric, settings)
            route = _route(settings, fabric)
            ack_wait.check_timeout(fabric, settings, wait)
            timed = queue_pairs.with_short_timeout(settings, wait)
            placed.append(PlacedJob(job.kind, job.title, timed, *route, wait))
    steps_ns = [job.ideal_step_ns for job in placed if job.settings.roce]
    return queue_pairs.with_catch_up(fabric, steps_ns), tuple(placed)


def _settings(
    name: str,
    number: int,
    job: Job | Train | Command,
    hosts: tuple[str, ...],
    fabric: Fabric,
    remedies: tuple[str, ...],
) -> JobSettings:
    match job:
        case Job():
            return JobSettings(
                name,
                job.engine,
                job.size,
                job.step_limit_ns,
                hosts,
                number,
                job.kind,
                compute_ns=job.compute or 0,
            )
        case Command():
            command = UserCommand(job.argv, job.folder, job.env, job.step_pattern)
            return JobSettings(name, job.launcher, 0, job.step_limit_ns, hosts, command=command)
        case Train():
            return _training_settings(name, job, hosts, fabric, remedies)
        case _:
            assert_never(job)


def _training_settings(
    name: str, job: Train, hosts: tuple[str, ...], fabric: Fabric, remedies: tuple[str, ...]
) -> JobSettings:
    hosts, spares = _set_spares_aside(job, hosts, fabric, remedies)
    if job.recovery == "elastic" and job.min_hosts > len(hosts):
        raise FieldError(f"the job has only {len(hosts)} hosts", "min_hosts")
    if job.state_bytes > (most := limits.STEP_BYTES // len(hosts)):
        raise FieldError(f"past the limit of {SIZE.show(most)} on {len(hosts)} hosts", "state")
    training = Training(
        compute_ns=job.compute,
        state_bytes=job.state_bytes,
        recovery=job.recovery,
        spares=spares,
        min_hosts=job.min_hosts,
        start_up_ns=job.start_up,
        patience_ns=job.patience,
        checkpoint=job.checkpoint,
        checkpoint_every=job.checkpoint_every,
        storage_bps=job.storage,
        checks=job.checks,
        remedies=remedies,
    )
    return JobSettings(name, TRAINING_ENGINE, job.size, job.step_limit_ns, hosts, training=training)


def _set_spares_aside(
    job: Train, hosts: tuple[str, ...], fabric: Fabric, remedies: tuple[str, ...]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The job's hosts and its spares. A job on all compute hosts gives up the last ones."""
    needs_spares = job.recovery == "spare" or "shadow" in job.checks or "cordon" in remedies
    wanted = job.spares if needs_spares else 0
    if job.hosts is None:
        hosts = hosts[: max(2, len(hosts) - wanted)]
    free = free_for_spares(hosts, fabric)
    if wanted > len(free):
        pool = describe_pool(fabric, fabric.rails_shared_by(hosts))
        message = f"the job leaves only {len(free)} of {pool}"
        if "shadow" in job.checks and not free:
            raise FieldError(f"shadow needs a spare, and {message}; add a host", "checks")
        raise FieldError(f"{message}; add hosts, or lower spares", "spares")
    return hosts, free[:wanted]


def _check_size(
    job: JobSettings, fabric: Fabric, others: list[JobSettings], capacity: limits.Capacity
) -> None:
    ranks = len(job.hosts)
    if (total := ranks + sum(len(other.hosts) for other in others)) > capacity.ranks:
        what = f"{total} ranks over all jobs are" if others else f"a job on {ranks} hosts is"
        raise FieldError(
            f"{what} past the limit of {capacity.ranks:,}; use fewer, or `workload: none`"
        )
    remaining_bytes = capacity.step_bytes - sum(
        other.size_bytes * len(other.hosts) for other in others
    )
    least, most = 4 * ranks * fabric.rails_shared_by(job.hosts), remaining_bytes // ranks
    if not (job.command or least <= job.size_bytes <= most):
        sizes = f"{SIZE.show(least)} to {SIZE.show(most)}"
        message = f"{SIZE.show(job.size_bytes)} is outside this fabric's limits of {sizes}"
        raise FieldError(message, "size")


def _route(job: JobSettings, fabric: Fabric) -> tuple[int, tuple[str, ...]]:
    """The job's ideal step time and links. Refuses a limit that is too short for a healthy step."""
    used = {port.link for port in healthy_loads(fabric, job.pattern)}
    if not job.binds_to_rails:
        used |= {port.link for port in job.pattern.loads(Router(fabric), rail=None)}
    links = tuple(link.name for link in fabric.links if link in used)
    if job.command:
        return 0, links
    framing = None
    if job.roce:
        framing = 1 + (ETHERNET_HEADER + packets.HEADER_BYTES) / job.roce.queue_pair.mtu
    ideal_ns = longest_ns = job.compute_ns + ideal_step_ns(
        fabric, job.size_bytes, job.pattern, framing
    )
    if training := job.training:
        ideal_ns = longest_ns = ideal_ns + training.compute_ns
        if training.checkpoint != "none":
            slowest_bps = min(link.rate_bps for link in used)
            rate_bps = slowest_bps if training.checkpoint == "memory" else training.storage_bps
            longest_ns += 8 * training.state_bytes * S // len(job.hosts) // rate_bps
    if job.step_limit_ns < 2 * longest_ns:
        what = "a healthy step" + " with its checkpoint" * (longest_ns > ideal_ns)
        message = f"{what} takes {TIME.show(longest_ns // MS * MS)} at these link rates"
        advice = f"allow at least twice that, or lower {'size or state' if training else 'size'}"
        raise FieldError(f"{message}: {advice}", "watchdog" if job.retries else "stall_limit")
    return ideal_ns, links
