"""The fault kind `straggler`."""

from typing import Annotated, Literal

from pydantic import Field

from testbed.faults.actions import GpuDefect
from testbed.faults.hosts import HostFault
from testbed.faults.traits import Traits
from testbed.spec.model import Number


class Straggler(HostFault):
    """A host computes slowly."""

    kind: Literal["straggler"] = "straggler"
    factor: Annotated[Number, Field(gt=1, le=1000)] = 2
    """How many times as long its computations take: above 1, and at most 1,000."""

    example = "{kind: straggler, at: 1s, node: h0, factor: 3}"
    traits = Traits(trouble="slow-rank", seen_by=("straggler",))

    def defect(self, seed: int) -> GpuDefect:
        return GpuDefect(seed, amount=self.factor)
