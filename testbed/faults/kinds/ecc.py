"""The fault kind `ecc`."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from testbed.faults.actions import GpuDefect
from testbed.faults.hosts import HostFault, above_zero
from testbed.faults.traits import Traits
from testbed.spec.model import written
from testbed.spec.units import FREQUENCY, PerDay

_MAX_RATE = "1000000/s"
_DAY_S = 24 * 3600


def _check_rate(per_day: float) -> float:
    if per_day > FREQUENCY.parse(_MAX_RATE):
        raise ValueError(f"past the limit of {_MAX_RATE}")
    return above_zero(per_day)


class Ecc(HostFault):
    """A host's accelerator corrects more and more memory errors.

    Its results stay right. A healthy host corrects 0.2 errors a second, at times that the trial's
    seed picks.
    """

    kind: Literal["ecc"] = "ecc"
    rate: Annotated[PerDay, AfterValidator(_check_rate)] = written("20/s")
    """The rate of errors after one second, up to 1000000/s. It is twice as high after two seconds,
    and so on."""

    example = "{kind: ecc, at: 1s, node: h3, rate: 50/s}"
    traits = Traits(trouble="memory-errors", seen_by=("ecc",))

    def defect(self, seed: int) -> GpuDefect:
        return GpuDefect(seed, amount=self.rate / _DAY_S)
