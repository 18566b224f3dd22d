"""What kinds of fault share: an onset, a length and repeats, and ways to name and cut links."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.errors import FieldError
from testbed.spec import limits
from testbed.spec.model import Count, Model
from testbed.spec.units import MS, TIME, Duration

Mode = Literal["carrier", "silent", "one-way", "one-end"]
Links = str | Annotated[tuple[str, ...], Field(min_length=1)]
Outage = Annotated[Duration, TIME.between(MS, 4 * limits.DURATION_NS)]


class OpenEndedFault(Model):
    """A fault that lasts a while, once or again and again, or else to the end of the trial."""

    at: Duration
    duration: Outage | None = None
    """To the end of the trial by default."""
    repeat: Annotated[Count, Field(ge=1, le=limits.FAULTS)] = 1
    """How many times it happens."""
    every: Duration | None = None
    """From one onset to the next; twice `duration` by default."""

    @property
    def onsets(self) -> list[int]:
        every = self.every or 2 * (self.duration or 0)
        return [self.at + number * every for number in range(self.repeat)]

    @model_validator(mode="after")
    def _check_repeats(self) -> Self:
        if self.every is not None and "repeat" not in self.model_fields_set:
            raise FieldError("this spaces repeats out, so also give repeat", "every")
        if self.duration is None:
            if self.repeat > 1:
                raise FieldError("a fault that never ends cannot repeat; give duration", "repeat")
        elif self.every is not None and self.every <= self.duration:
            message = f"must be longer than duration ({TIME.show(self.duration)})"
            raise FieldError(f"{message}, as it counts from one onset to the next", "every")
        return self


class TimedFault(OpenEndedFault):
    """A fault that must end."""

    duration: Outage
