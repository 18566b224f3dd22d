"""The `workload` of a campaign: the job that the faults hit, and the TCP settings under it."""

from typing import Annotated, Literal

from pydantic import Field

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


class NoWorkload(Transport):
    """An idle fabric: only detection and ghosts are measured."""

    kind: Literal["none"] = "none"

    @property
    def stall_limit(self) -> int:
        """With no job to kill, this only tells a self-healing flap from a disruptive one."""
        return 5 * S


Workload = Annotated[AllReduce | NoWorkload, Field(discriminator="kind")]
