"""The detector kind `probe`. `probe_paths`, `gossip` and `localise` have its protocol."""

from typing import Annotated, Literal

from pydantic import Field

from testbed.detect.gossip import MAX_PATHS
from testbed.detect.kinds.base import ActiveDetector, Deployment
from testbed.detect.machine import Detector, ProbeMesh
from testbed.detect.probe_paths import probe_paths
from testbed.errors import FieldError
from testbed.spec import limits
from testbed.spec.model import Count, written
from testbed.spec.units import MS, TIME, Duration, S


class Probe(ActiveDetector):
    """UDP probes from host to host over fixed paths. It blames links that failed paths share."""

    runtimes = ("user",)
    bound = "`misses` + 2 intervals, and a round trip"

    kind: Literal["probe"] = "probe"
    interval: Annotated[Duration, TIME.between(10 * MS, 60 * S)] = written("100ms")
    """The time between rounds, from 10ms to 60s."""
    misses: Annotated[Count, Field(ge=1, le=255)] = 3
    """The probes in a row that one flow must lose for its path to fail, from 1 to 255."""
    flows: Annotated[Count, Field(ge=1, le=64)] = 8
    """The source ports tried on each path, from 1 to 64. The first one's probes fill the MTU."""

    def _build(self, deployment: Deployment) -> Detector:
        self._check_limits(deployment)
        bound_ns = (self.misses + 2) * self.interval + deployment.round_trip_ns
        return Detector(ProbeMesh(self.interval, self.misses, self.flows), bound_ns)

    def _check_limits(self, deployment: Deployment) -> None:
        if (links := deployment.links) > limits.PROBED_LINKS:
            message = f"{links:,} links are past the limit of {limits.PROBED_LINKS} for probe"
            raise FieldError(message)
        # There is about one path for each link, and each path is probed both ways.
        if (probes := 2 * links * self.flows * S // self.interval) > limits.PROBES:
            raise FieldError(
                f"on this fabric that is about {probes:,} probes a second, past the limit of "
                f"{limits.PROBES:,}; lengthen it, or use fewer flows",
                "interval",
            )
        arriving = probe_paths(deployment.fabric).arriving.values()
        if (paths := max(map(len, arriving), default=0)) > MAX_PATHS:
            raise FieldError(f"{paths} paths to one host are past probe's limit of {MAX_PATHS}")
