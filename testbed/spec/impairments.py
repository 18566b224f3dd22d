"""The faults that leave a link up and make it worse, as written."""

from typing import Annotated, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator

from testbed.errors import FieldError
from testbed.spec import limits
from testbed.spec.model import Count, Number, written
from testbed.spec.timed_fault import OpenEndedFault, Outage
from testbed.spec.units import RATE, TIME, US, Duration, Rate, Ratio, percent

Direction = Literal["both", "tx", "rx"]
Wait = Annotated[Duration, TIME.between(US, limits.DELAY_NS)]
# To a YAML 1.1 reader, 1e-4 is text.
BitErrorRate = Annotated[
    Number, Field(gt=0, le=0.5), WithJsonSchema({"type": ["number", "string"], "examples": [1e-4]})
]


class Impairment(OpenEndedFault):
    link: str
    direction: Direction = "both"
    """`tx`: only the frames that leave the first-named end. `rx`: only those that come to it."""


class Loss(Impairment):
    """Frames vanish, each by itself or in bursts."""

    kind: Literal["loss"] = "loss"
    ratio: Ratio
    """The share of frames lost in the long run."""
    burst: Annotated[Number, Field(ge=1, le=1_000_000)] | None = None
    """Lose them in Gilbert-Elliott bursts, this many frames long on average."""
    density: Ratio = written("100%")
    """The share of frames lost within a burst."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.burst is None:
            if self.density < 1:
                raise FieldError("this describes bursts, so also give burst", "density")
        elif self.ratio > (most := self.density * self.burst / (self.burst + 1)) or not most:
            message = f"such bursts, a frame apart, would lose only {percent(most)}"
            raise FieldError(f"{message}; raise burst or density", "ratio")
        return self


class Corrupt(Impairment):
    """Frames arrive damaged, and fail the receiver's frame check."""

    kind: Literal["corrupt"] = "corrupt"
    ratio: Ratio


class Delay(Impairment):
    """Frames take longer to cross."""

    kind: Literal["delay"] = "delay"
    delay: Wait
    jitter: Duration = written("0s")
    """Each frame's delay is drawn evenly from `delay` less this to `delay` plus this."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.jitter > self.delay:
            message = f"must be at most delay ({TIME.show(self.delay)})"
            raise FieldError(f"{message}, or a frame would arrive before it left", "jitter")
        return self


class Reorder(Impairment):
    """Some frames are held back, and those behind them overtake."""

    kind: Literal["reorder"] = "reorder"
    ratio: Ratio
    delay: Wait = written("10ms")
    """For how long they are held."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if 0 < self.ratio < limits.LEAST_REORDERED:
            least = percent(limits.LEAST_REORDERED)
            raise FieldError(f"{percent(self.ratio)} is below the limit of {least}", "ratio")
        return self


class Duplicate(Impairment):
    """Some frames arrive twice."""

    kind: Literal["duplicate"] = "duplicate"
    ratio: Ratio


class Slow(Impairment):
    """The link runs below its rated speed."""

    kind: Literal["slow"] = "slow"
    rate: Annotated[Rate, RATE.between(*limits.RATE_BPS)]


class Ber(Impairment):
    """An optical module makes bit errors, which RS(544,514) corrects until it cannot."""

    kind: Literal["ber"] = "ber"
    ber: BitErrorRate
    """The bit error rate before correction."""
    to: BitErrorRate | None = None
    """Ramp to this, by equal factors in equal times."""
    over: Outage | None = None
    """How long the ramp takes; as long as the fault lasts by default."""
    flapping: bool = True
    """Whether errors can cost the link its lock. If not, it only loses frames."""
    line_rate: Annotated[Rate, RATE.at_least(limits.RATE_BPS[0])] = written("400Gbit")
    """The real link that this one stands for. A faster one loses lock more often."""
    relock: Outage = written("50ms")
    """How long a loss of lock lasts, before any training."""
    cause: Literal["dirt", "ageing", "heat"] = "dirt"
    """What the modelled modules' readings show. It changes nothing on the wire."""
    lane: Annotated[Count, Field(ge=0, lt=limits.LANES)] = 0
    """The one that is dirty or ageing. Heat harms them all."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.over is not None and self.to is None:
            raise FieldError("this times a ramp, so also give to", "over")
        return self


Steady = Loss | Corrupt | Delay | Reorder | Duplicate | Slow
