"""The fault kind `nan`."""

from typing import Literal

from testbed.faults.actions import GpuDefect
from testbed.faults.hosts import CORRUPTION_TRAITS, GradientFault


class Nan(GradientFault):
    """One element of a host's gradient becomes a NaN.

    The seed picks the element.
    """

    kind: Literal["nan"] = "nan"

    example = "{kind: nan, at: 1s, node: h1}"
    traits = CORRUPTION_TRAITS

    def defect(self, seed: int) -> GpuDefect:
        return GpuDefect(seed, ratio=self.ratio or 0)
