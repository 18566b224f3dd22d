"""The detector kinds that send no frames: `none` and `carrier`."""

from typing import Literal

from testbed.detect.carrier import CarrierMachine
from testbed.detect.kinds.base import Deployment, DetectorKind
from testbed.detect.machine import Detector


class NoDetector(DetectorKind):
    """No detector: nodes believe every link up."""

    runtimes = ("user",)
    bound = "0"
    needs_agents = False

    kind: Literal["none"] = "none"

    def _build(self, deployment: Deployment) -> Detector:
        return Detector(CarrierMachine, bound_ns=0, heeds_carrier=False, starts_up=True)


class Carrier(DetectorKind):
    """Trusts the port's carrier alone."""

    runtimes = ("user",)
    bound = "0"

    kind: Literal["carrier"] = "carrier"

    def _build(self, deployment: Deployment) -> Detector:
        return Detector(CarrierMachine, bound_ns=0, starts_up=True)
