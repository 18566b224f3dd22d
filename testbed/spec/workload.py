"""The `workload` of a campaign: the jobs that the faults hit, and the TCP settings under them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from testbed.errors import FieldError, quote
from testbed.spec import limits
from testbed.spec.model import Model, written
from testbed.spec.units import MS, SIZE, TIME, Duration, S, Size

Engine = Literal["ring", "gloo", "mpi"]
JobName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$")]

ONLY_JOB = "job0"


class Transport(Model):
    """TCP's settings, the same on every host and for every detector."""

    rto_min: Annotated[Duration, TIME.between(MS, 10 * S)] = written("20ms")
    """The least that TCP waits before it retransmits. Linux's own default is 200ms."""
    congestion_control: Annotated[str, Field(pattern=r"^[a-z0-9_]{1,15}$")] = "reno"


class Job(Model):
    """One rank on each of its hosts sums a buffer with the rest, over all rails, step by step."""

    engine: Engine = "ring"
    size: Annotated[Size, SIZE.between(4, limits.STEP_BYTES)] = written("256KiB")
    """The bytes that each host reduces in one step, split over its rails."""
    stall_limit: Annotated[Duration, TIME.between(100 * MS, limits.DURATION_NS)] = written("5s")
    """How long a step may hang before the job dies."""
    hosts: int | tuple[str, ...] | None = None
    """How many hosts it takes, or which, in the order of its ring. All of them by default."""
    placement: Literal["aligned", "scattered"] = "aligned"
    """`aligned`: in as few pods as hold it, so on its rails. `scattered`: from each pod in turn."""

    @field_validator("hosts", mode="before")
    @classmethod
    def _check_hosts(cls, hosts: Any) -> Any:
        named = isinstance(hosts, list | tuple) and all(isinstance(host, str) for host in hosts)
        if not (named or hosts is None or type(hosts) is int):
            raise ValueError(f"expected a number, or a list such as [h0, h1], not {quote(hosts)}")
        if hosts is not None and (len(hosts) if named else hosts) < 2:
            raise ValueError("a job needs at least two hosts")
        return hosts

    @model_validator(mode="after")
    def _check_placement(self) -> Self:
        if isinstance(self.hosts, tuple) and self.placement == "scattered":
            raise FieldError("named hosts are placed already; give their number", "placement")
        return self


class AllReduce(Transport, Job):
    """A single job."""

    kind: Literal["allreduce"] = "allreduce"

    @property
    def jobs(self) -> dict[str, Job]:
        return {ONLY_JOB: self}


class Shared(Transport):
    """Several jobs at once on one fabric, each with metrics of its own."""

    kind: Literal["shared"] = "shared"
    jobs: Annotated[dict[JobName, Job], Field(min_length=1)]

    @property
    def stall_limit(self) -> int:
        """A flap is self-healing only if it is for every job."""
        return min(job.stall_limit for job in self.jobs.values())


class Jobless(Transport):
    """A workload with no steps, which no stall can kill."""

    @property
    def jobs(self) -> dict[str, Job]:
        return {}

    @property
    def stall_limit(self) -> int:
        """With no job to kill, this only tells a self-healing flap from a disruptive one."""
        return 5 * S


class NoWorkload(Jobless):
    """An idle fabric: only detection and ghosts are measured."""

    kind: Literal["none"] = "none"


class Ledger(Jobless):
    """Neighbours in a mesh pass numbered items, atomically and by timeout-and-retry."""

    kind: Literal["ledger"] = "ledger"
    round: Annotated[Duration, TIME.between(MS, S)] = written("4ms")
    """The time for one message and its answer. An unanswered message is repeated each round."""
    patience: Annotated[Duration, TIME.between(MS, limits.DURATION_NS)] = written("5s")
    """How long timeout-and-retry tries before it gives an item up."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.patience < self.round:
            raise FieldError(f"must be at least one round ({TIME.show(self.round)})", "patience")
        return self


Workload = Annotated[AllReduce | Shared | Ledger | NoWorkload, Field(discriminator="kind")]
