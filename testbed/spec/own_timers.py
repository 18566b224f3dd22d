"""The `own_timers` of a campaign: a phase, a drift and pauses for each node."""

from typing import Annotated, Self

from pydantic import model_validator

from testbed.errors import FieldError
from testbed.spec import limits
from testbed.spec.model import Model, written
from testbed.spec.units import DRIFT, MS, TIME, Drift, Duration, S


class OwnTimers(Model):
    drift: Annotated[Drift, DRIFT.between(0, 1_000_000)] = written("100ppm")
    """Each node's timer gains or loses at most this."""
    pause: Annotated[Duration, TIME.between(0, 60 * S)] = written("10ms")
    """The longest pause of a whole node, or 0s for none. An assumption."""
    every: Annotated[Duration, TIME.between(10 * MS, limits.SIMULATED.duration_ns)] = written("10s")
    """The mean time for which a node runs between its pauses. An assumption."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if 0 < self.pause < MS:
            raise FieldError("must be at least 1ms, or 0s for no pauses", "pause")
        return self
