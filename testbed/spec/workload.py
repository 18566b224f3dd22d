"""The `workload` of a campaign: the job that the faults hit, and the TCP settings under it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.errors import FieldError
from testbed.spec import limits
from testbed.spec.model import Model, written
from testbed.spec.units import MS, SIZE, TIME, Duration, S, Size

Engine = Literal["ring", "gloo", "mpi"]


class Transport(Model):
    """TCP's settings, the same on every host and for every detector."""

    rto_min: Annotated[Duration, TIME.between(MS, 10 * S)] = written("20ms")
    """The least that TCP waits before it retransmits. Linux's own default is 200ms."""
    congestion_control: Annotated[str, Field(pattern=r"^[a-z0-9_]{1,15}$")] = "reno"


class AllReduce(Transport):
    """One rank on each host sums a buffer with the others, over all rails, step after step."""

    kind: Literal["allreduce"] = "allreduce"
    engine: Engine = "ring"
    size: Annotated[Size, SIZE.between(4, limits.STEP_BYTES)] = written("256KiB")
    """The bytes that each host reduces in one step, split over its rails."""
    stall_limit: Annotated[Duration, TIME.between(100 * MS, limits.DURATION_NS)] = written("5s")
    """How long a step may hang before the job dies."""


class Jobless(Transport):
    """A workload with no steps, which no stall can kill."""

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


Workload = Annotated[AllReduce | Ledger | NoWorkload, Field(discriminator="kind")]
