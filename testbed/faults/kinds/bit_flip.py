"""The fault kind `bit-flip`."""

from typing import Annotated, Literal

from pydantic import Field

from testbed.faults.actions import GpuDefect
from testbed.faults.hosts import CORRUPTION_TRAITS, GradientFault
from testbed.spec.model import Count


class BitFlip(GradientFault):
    """One bit flips in one element of a host's gradient.

    The seed picks the element.
    """

    kind: Literal["bit-flip"] = "bit-flip"
    bit: Annotated[Count, Field(ge=0, le=31)] = 30
    """The bit of the float32: 0 to 22 are its mantissa, 23 to 30 its exponent, and 31 its sign."""

    example = "{kind: bit-flip, at: 1s, node: h1, bit: 22}"
    traits = CORRUPTION_TRAITS

    def defect(self, seed: int) -> GpuDefect:
        return GpuDefect(seed, amount=self.bit, ratio=self.ratio or 0)
