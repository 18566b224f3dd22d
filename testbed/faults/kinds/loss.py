"""The fault kind `loss`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from testbed.errors import FieldError
from testbed.fabric.graph import Link
from testbed.faults.impairments import SteadyImpairment
from testbed.faults.quality import Bursts, Quality
from testbed.faults.traits import Traits
from testbed.spec.model import Number, written
from testbed.spec.units import Ratio, percent


class Loss(SteadyImpairment):
    """Frames are lost, independently or in bursts."""

    kind: Literal["loss"] = "loss"
    ratio: Ratio
    """The share of frames that is lost in the long run."""
    burst: Annotated[Number, Field(ge=1, le=1_000_000)] | None = None
    """Lose them in Gilbert-Elliott bursts of this mean length, from 1 to 1,000,000 frames."""
    density: Ratio = written("100%")
    """The share of frames that is lost within a burst. It needs `burst`."""

    example = '{kind: loss, at: 1s, link: "h0:rail0", ratio: 2%, burst: 8, direction: tx}'
    traits = Traits(trouble="loss", trouble_when_dead="link-down", seen_by=("loss",))

    def quality(self, link: Link) -> Quality:
        if self.burst is None or not self.ratio:
            return Quality(loss=self.ratio)
        return Quality(bursts=Bursts.covering(self.ratio / self.density, self.burst, self.density))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.burst is None:
            if self.density < 1:
                raise FieldError("this describes bursts, so also give burst", "density")
        elif self.ratio > (most := self.density * self.burst / (self.burst + 1)) or not most:
            message = f"such bursts, a frame apart, would lose only {percent(most)}"
            raise FieldError(f"{message}; raise burst or density", "ratio")
        return self
