"""The `workload` of a campaign: the jobs that the faults hit, and the transport under them."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.errors import FieldError
from testbed.spec import limits
from testbed.spec.collectives import COLLECTIVES, CollectiveName
from testbed.spec.command import Command
from testbed.spec.engines import DEFAULT_ENGINE, ENGINES, TransportName
from testbed.spec.job import ONLY_JOB, BaseWorkload, Placed
from testbed.spec.model import Count, written
from testbed.spec.training import Train
from testbed.spec.units import MS, SIZE, TIME, Duration, S, Size

if TYPE_CHECKING:
    EngineName = str
else:
    EngineName = Literal[tuple(ENGINES)]
JobName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$")]


class Job(Placed):
    """Runs one collective after another, each over all of the job's rails at once."""

    kind: CollectiveName = "allreduce"
    engine: EngineName = DEFAULT_ENGINE
    """The implementation that runs the collective."""
    size: Annotated[Size, SIZE.between(4, limits.SIMULATED_BUFFER_BYTES)] = written("256KiB")
    """The bytes of each rank's larger buffer in one step, split over its rails."""
    compute: Annotated[Duration, TIME.between(0, 600 * S)] | None = None
    """How long each rank computes before each collective, with nothing in flight."""
    retransmit: Literal["fixed", "adaptive"] = "fixed"
    """For `roce`: a `fixed` timer retries at each timeout, and an `adaptive` one starts short."""
    qps: Annotated[Count, Field(ge=1, le=128)] = 1
    """For `roce`: the queue pairs of each connection, over which its data is split evenly."""

    @property
    def title(self) -> str:
        return COLLECTIVES[self.kind].title

    @property
    def transport(self) -> TransportName:
        return ENGINES[self.engine].transport

    def keys_without_effect(self) -> dict[str, str]:
        reason = f"this is a setting of RoCE, and the {self.engine} engine runs over TCP"
        keys = ("retransmit", "qps") if self.transport == "TCP" else ()
        advice = "remove it, or set engine: roce"
        return super().keys_without_effect() | dict.fromkeys(keys, f"{reason}; {advice}")

    @model_validator(mode="after")
    def _check_engine(self) -> Self:
        if self.kind not in (runs := ENGINES[self.engine].collectives):
            raise FieldError(f"{self.engine} runs only {', '.join(runs)}", "engine")
        return self


class SingleJob(BaseWorkload, Job):
    """One job that runs one collective after another."""

    @property
    def jobs(self) -> dict[str, Job]:
        return {ONLY_JOB: self}

    @property
    def runs_only_roce(self) -> bool:
        return self.transport != "TCP"


class Shared(BaseWorkload):
    """Several jobs at once on one fabric, each with metrics of its own."""

    kind: Literal["shared"] = "shared"
    jobs: Annotated[dict[JobName, Job], Field(min_length=1)]
    """The jobs by name. A name has up to 40 letters, digits, `-` and `_`."""

    @property
    def runs_only_roce(self) -> bool:
        return all(job.transport != "TCP" for job in self.jobs.values())

    @property
    def stall_limit_ns(self) -> int:
        """A flap is self-healing only if it is for every job."""
        return min(job.stall_limit_ns for job in self.jobs.values())


class Jobless(BaseWorkload):
    """A workload with no steps, which no stall can kill."""

    @property
    def jobs(self) -> dict[str, Job]:
        return {}

    @property
    def stall_limit_ns(self) -> int:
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


Workload = Annotated[
    SingleJob | Train | Command | Shared | Ledger | NoWorkload, Field(discriminator="kind")
]
