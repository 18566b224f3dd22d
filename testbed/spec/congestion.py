"""The faults that congest a fabric, as written: background flows, and a mis-set queue."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.errors import FieldError
from testbed.spec import limits
from testbed.spec.impairments import Impairment
from testbed.spec.model import Count, written
from testbed.spec.physical import Depth, Threshold
from testbed.spec.timed_fault import OpenEndedFault
from testbed.spec.units import MS, SIZE, TIME, Duration, Size


class Background(OpenEndedFault):
    to: str
    """The host that receives."""
    rail: Annotated[Count, Field(ge=0)] = 0
    flows: Annotated[Count, Field(ge=1, le=limits.BACKGROUND_FLOWS)] = 1
    """TCP connections from each sender."""


class Elephant(Background):
    """One host sends to another as fast as TCP will go."""

    kind: Literal["elephant"] = "elephant"
    sender: str = Field(alias="from")


class Incast(Background):
    """Many hosts send a burst to one, all at the same moment, again and again."""

    kind: Literal["incast"] = "incast"
    senders: Annotated[tuple[str, ...], Field(min_length=1)] | None = Field(
        default=None, alias="from"
    )
    """All the other hosts by default."""
    size: Annotated[Size, SIZE.between(1, limits.STEP_BYTES)] = written("128KiB")
    """The bytes in one flow's burst."""
    interval: Annotated[Duration, TIME.between(10 * MS, limits.DURATION_NS)] = written("250ms")
    """From one burst to the next. A flow that is still sending the last one sits it out."""


class Queue(Impairment):
    """A port's queue has other settings than the topology gives it."""

    kind: Literal["queue"] = "queue"
    depth: Depth | None = None
    ecn: Threshold | None = None
    """The marking threshold, or `off`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.depth is None and self.ecn is None:
            raise FieldError("give depth, ecn or both")
        return self


Congesting = Elephant | Incast | Queue
