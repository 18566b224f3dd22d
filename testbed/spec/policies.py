"""A detector's `policy`: what a node does about a link that keeps flapping."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.errors import FieldError
from testbed.spec.model import Count, Model, Number, written
from testbed.spec.units import MS, TIME, Duration

Period = Annotated[Duration, TIME.at_least(MS)]


class HoldDown(Model):
    """A link must stay up for `time` before it is used again."""

    kind: Literal["hold-down"] = "hold-down"
    time: Period = written("1s")


class Dampening(Model):
    """Each flap adds 1 to a penalty that halves every `half_life`."""

    kind: Literal["dampening"] = "dampening"
    half_life: Period = written("5s")
    suppress: Annotated[Number, Field(gt=0)] = 2
    """Past this penalty, the link is kept out of use."""
    reuse: Annotated[Number, Field(gt=0)] = 1
    """It is used again when the penalty has fallen to this."""
    longest: Period = written("20s")
    """The most that it is kept out after its last flap."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.reuse >= self.suppress:
            raise FieldError(f"must be below suppress ({self.suppress:g})", "reuse")
        # `longest` caps the penalty that is kept, and a flap adds 1 to that.
        if self.reuse * 2 ** min(self.longest / self.half_life, 64) + 1 <= self.suppress:
            message = "the penalty can never pass this; raise longest, or shorten half_life"
            raise FieldError(message, "suppress")
        return self


class Disable(Model):
    """A port that flaps this often is not used again."""

    kind: Literal["disable"] = "disable"
    flaps: Annotated[Count, Field(ge=1, le=1000)] = 5
    within: Period = written("10s")


Policy = Annotated[HoldDown | Dampening | Disable, Field(discriminator="kind")]
