"""The fault kind `delay`."""

from typing import Literal, Self

from pydantic import model_validator

from testbed.errors import FieldError
from testbed.fabric.graph import Link
from testbed.faults.impairments import FrameDelay, SteadyImpairment
from testbed.faults.quality import Quality
from testbed.faults.traits import Traits
from testbed.spec.model import written
from testbed.spec.units import TIME, Duration


class Delay(SteadyImpairment):
    """Frames take longer to cross the link."""

    kind: Literal["delay"] = "delay"
    delay: FrameDelay
    """The added delay, from 1us to 1s."""
    jitter: Duration = written("0s")
    """Each frame's delay is drawn evenly within this much either side of `delay`, which it may
    not exceed. Jitter reorders frames that are closer together than it."""

    example = '{kind: delay, at: 1s, link: "h0:rail0", delay: 5ms, jitter: 1ms}'
    traits = Traits(trouble="delay", seen_by=("one-way delay",))

    def quality(self, link: Link) -> Quality:
        return Quality(delay_ns=self.delay, jitter_ns=self.jitter)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.jitter > self.delay:
            message = f"must be at most delay ({TIME.show(self.delay)})"
            raise FieldError(f"{message}, or a frame would arrive before it left", "jitter")
        return self
