"""The fault kind `cpu`."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, cast

from pydantic import Field

from testbed.errors import FieldError
from testbed.fabric.graph import Fabric
from testbed.faults.actions import CpuLoad
from testbed.faults.families import Family
from testbed.faults.fault import Fault, starts_and_ends
from testbed.faults.kind import Context, TimedFault
from testbed.faults.traits import Traits
from testbed.spec import limits
from testbed.spec.model import Count

_ASSUMED_CORES = 8  # what "all" counts as towards the limit, so that a plan holds on any machine


class Cpu(TimedFault):
    """Busy loops at ordinary priority compete with the lab for the CPU."""

    kind: Literal["cpu"] = "cpu"
    cores: Annotated[Count, Field(ge=1, le=limits.BUSY_CORES)] | None = None
    """How many loops. By default, one for each core. At most 256 may run at once."""

    family = Family.STRESS
    example = "{kind: cpu, at: 1s, duration: 2s}"
    traits = Traits(trouble=None, seen_by=(), starves_cpu=True)

    def expand(self, context: Context) -> Iterator[Fault]:
        target = f"cores: {self.cores or 'all'}"
        fault = Fault(self.kind, target, None, action=CpuLoad(self.cores), group=())
        return self.at_each_onset(fault, context)

    @staticmethod
    def check_together(faults: Sequence[Fault], fabric: Fabric) -> None:
        loops = 0
        for step, fault in starts_and_ends(it for it in faults if isinstance(it.action, CpuLoad)):
            loops += step * (cast(CpuLoad, fault.action).cores or _ASSUMED_CORES)
            if loops > limits.BUSY_CORES:
                raise FieldError(f"past the limit of {limits.BUSY_CORES} busy loops at once")
