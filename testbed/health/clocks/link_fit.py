"""Fits the offset and drift between two neighbours' clocks, from the probes of one link.

Plot the far clock's lead against the near one's time. A probe going out overstates the lead by its
delay, and one coming back understates it, so the truth is a line in the empty band between the two
clouds. Waiting only ever moves a probe away from that band.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from testbed.health.clocks.probe_times import ProbeTimes

Values = NDArray[np.float64]

NOISE_NS = 1_000
"""The approximate precision of a software timestamp."""

_MAX_SLOPE = 0.003  # more than any two clocks of a campaign can differ by
_BISECTIONS = 40
_UNQUEUED_NS = 5_000  # how much slower than its direction's quickest a probe may be


class LinkFit(NamedTuple):
    """When the near clock reads `at_ns` the far one is `lead_ns` ahead, and it gains `slope`."""

    at_ns: float
    lead_ns: float
    slope: float
    delay_ns: float
    """Half the round trip. An asymmetric link can put `lead_ns` out by up to this."""
    leverage_ns: float
    """The error in `slope` is the timestamps' error divided by this."""


class _Cloud(NamedTuple):
    """One direction's probes, as points of the far clock's lead against the near one's time."""

    at_ns: Values
    lead_ns: Values

    def intercepts(self, slope: float) -> Values:
        return self.lead_ns - slope * self.at_ns

    def near(self, edge_ns: float, slope: float) -> "_Cloud":
        kept = abs(self.intercepts(slope) - edge_ns) <= _UNQUEUED_NS
        return _Cloud(self.at_ns[kept], self.lead_ns[kept])


def fit(out: ProbeTimes, back: ProbeTimes, *, filtered: bool = True) -> LinkFit:
    """Fit the far clock against the near one. `out` are the probes that the near end sent."""
    above = _Cloud(out.left_ns.astype(float), (out.received_ns - out.left_ns).astype(float))
    below = _Cloud(back.received_ns.astype(float), (back.left_ns - back.received_ns).astype(float))
    if filtered:
        slope = _widest_band(above, below)
        above = above.near(above.intercepts(slope).min(), slope)
        below = below.near(below.intercepts(slope).max(), slope)
    return _midline(above, below)


def _widest_band(above: _Cloud, below: _Cloud) -> float:
    """The slope of the widest empty band between the clouds, found by bisection.

    The width is concave in the slope, and grows while the upper cloud touches the band earlier than
    the lower.
    """
    low, high = -_MAX_SLOPE, _MAX_SLOPE
    for _ in range(_BISECTIONS):
        slope = (low + high) / 2
        if (
            above.at_ns[above.intercepts(slope).argmin()]
            < below.at_ns[below.intercepts(slope).argmax()]
        ):
            low = slope
        else:
            high = slope
    return slope


def _midline(above: _Cloud, below: _Cloud) -> LinkFit:
    """The line midway between two parallel lines fitted to the clouds by least squares."""
    at_ns = np.concatenate([cloud.at_ns - cloud.at_ns.mean() for cloud in (above, below)])
    lead_ns = np.concatenate([cloud.lead_ns - cloud.lead_ns.mean() for cloud in (above, below)])
    # With next to no spread in time, the slope tends to 0 and not to anything at all.
    spread = float(at_ns @ at_ns) + (NOISE_NS / _MAX_SLOPE) ** 2
    slope = float(at_ns @ lead_ns) / spread
    middle_ns = float(above.at_ns.mean() + below.at_ns.mean()) / 2
    upper_ns, lower_ns = (float(cloud.intercepts(slope).mean()) for cloud in (above, below))
    return LinkFit(
        middle_ns,
        (upper_ns + lower_ns) / 2 + slope * middle_ns,
        slope,
        (upper_ns - lower_ns) / 2,
        spread**0.5,
    )
