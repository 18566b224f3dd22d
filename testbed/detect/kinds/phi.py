"""The detector kind `phi`. `testbed.detect.phi` has its protocol."""

from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from testbed.detect.kinds.base import ActiveDetector, Deployment, Interval
from testbed.detect.machine import Detector
from testbed.detect.phi import PhiMachine, deviations
from testbed.spec.model import Number, written
from testbed.spec.units import Duration


class Phi(ActiveDetector):
    """A heartbeat whose timeout adapts to the last 200 gaps between frames (phi accrual)."""

    runtimes = ("user",)
    bound = "Two intervals, a round trip, and its margin for gaps that spread by half an interval"

    kind: Literal["phi"] = "phi"
    interval: Interval = written("300ms")
    """The time between frames, from 100us to 60s."""
    threshold: Annotated[Number, Field(ge=1, le=100)] = 8
    """A session ends when the chance that a frame is still to come falls to 10^-`threshold`.
    From 1 to 100."""
    least_spread: Duration | None = None
    """The least standard deviation assumed for the gaps. By default a tenth of `interval`."""

    def _build(self, deployment: Deployment) -> Detector:
        interval_ns, threshold = self.interval, self.threshold
        spread_ns = interval_ns // 10 if self.least_spread is None else self.least_spread
        start = partial(
            PhiMachine, interval_ns=interval_ns, threshold=threshold, least_spread_ns=spread_ns
        )
        # An adaptive timeout has no true worst case, so the bound assumes a spread.
        margin_ns = deviations(threshold) * max(spread_ns, interval_ns // 2)
        bound_ns = 2 * interval_ns + round(margin_ns) + deployment.round_trip_ns
        return Detector(start, bound_ns, interval_ns=interval_ns)
