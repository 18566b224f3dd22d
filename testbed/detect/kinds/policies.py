"""The flap policies that a detector's `policy` can name. `testbed.detect.policy` runs them."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.detect import policy
from testbed.errors import FieldError
from testbed.spec.model import Count, Model, Number, written
from testbed.spec.units import MS, TIME, Duration

Period = Annotated[Duration, TIME.at_least(MS)]


class PolicyKind(Model):
    """A flap policy as a campaign writes it. A subclass's fields are the keys of its kind."""

    @abstractmethod
    def factory(self) -> Callable[[], policy.Policy]:
        """Makes the policy's state for one port. It is pickled, so it cannot be a lambda."""


class HoldDown(PolicyKind):
    """A link is used again once it has stayed up for `time`."""

    kind: Literal["hold-down"] = "hold-down"
    time: Period = written("1s")
    """How long the link must stay up. At least 1ms."""

    def factory(self) -> Callable[[], policy.Policy]:
        return partial(policy.HoldDown, self.time)


class Dampening(PolicyKind):
    """Each flap adds 1 to a penalty that decays. A high penalty keeps the link out of use."""

    kind: Literal["dampening"] = "dampening"
    half_life: Period = written("5s")
    """The time in which the penalty halves. At least 1ms."""
    suppress: Annotated[Number, Field(gt=0)] = 2
    """Past this penalty, the link is kept out of use."""
    reuse: Annotated[Number, Field(gt=0)] = 1
    """The link is used again when the penalty has fallen to this. Above 0, and below `suppress`."""
    longest: Period = written("20s")
    """The longest that the link is kept out of use after its last flap. At least 1ms."""

    def factory(self) -> Callable[[], policy.Policy]:
        return partial(policy.Dampening, self.half_life, self.suppress, self.reuse, self.longest)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.reuse >= self.suppress:
            raise FieldError(f"must be below suppress ({self.suppress:g})", "reuse")
        # `longest` caps the penalty that is kept, and a flap adds 1 to that.
        if self.reuse * 2 ** min(self.longest / self.half_life, 64) + 1 <= self.suppress:
            message = "the penalty can never pass this; raise longest, or shorten half_life"
            raise FieldError(message, "suppress")
        return self


class Disable(PolicyKind):
    """A port that flaps too often is never used again."""

    kind: Literal["disable"] = "disable"
    flaps: Annotated[Count, Field(ge=1, le=1000)] = 5
    """How many flaps disable the port, from 1 to 1000."""
    within: Period = written("10s")
    """The time in which those flaps must fall. At least 1ms."""

    def factory(self) -> Callable[[], policy.Policy]:
        return partial(policy.Disable, self.flaps, self.within)


AnyPolicy = Annotated[HoldDown | Dampening | Disable, Field(discriminator="kind")]
