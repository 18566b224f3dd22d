"""The `clocks` of a campaign: each node's offset and drift, and the probes that measure them."""

from typing import Annotated

from testbed.spec import limits
from testbed.spec.model import Model, written
from testbed.spec.units import DRIFT, MS, TIME, Drift, Duration, S

_MAX_OFFSET_NS, _MAX_DRIFT_PPB = 10 * S, 1_000_000


class Clocks(Model):
    offset: Annotated[Duration, TIME.between(0, _MAX_OFFSET_NS)] = written("5ms")
    """Each node's clock starts at most this far ahead or behind."""
    drift: Annotated[Drift, DRIFT.between(0, _MAX_DRIFT_PPB)] = written("50ppm")
    """Each node's clock gains or loses at most this."""
    interval: Annotated[Duration, TIME.between(MS, limits.DURATION_NS)] | None = None
    """The time between a port's probes: 50ms by default, or longer to stay within the limits."""
