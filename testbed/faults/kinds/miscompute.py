"""The fault kind `miscompute`."""

from typing import Literal

from testbed.faults.actions import GpuDefect
from testbed.faults.hosts import CORRUPTION_TRAITS, HostFault, PositiveRatio
from testbed.spec.model import written


class Miscompute(HostFault):
    """Some of a host's results are slightly wrong, and look right.

    In a wrong result, 64 elements are each off by about 5% of a typical element.
    """

    kind: Literal["miscompute"] = "miscompute"
    ratio: PositiveRatio = written("25%")
    """The share of its computations that is wrong, those of the checks included."""

    example = "{kind: miscompute, at: 1s, node: h2, ratio: 50%}"
    traits = CORRUPTION_TRAITS

    def defect(self, seed: int) -> GpuDefect:
        return GpuDefect(seed, ratio=self.ratio)
