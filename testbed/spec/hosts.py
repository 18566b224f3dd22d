"""The faults of a host's accelerator, as written. Only a training job computes on one."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from testbed.spec.model import Count, Number, written
from testbed.spec.timed_fault import OpenEndedFault
from testbed.spec.units import FREQUENCY, PerDay, Ratio

_MOST_ERRORS = "1000000/s"


def _above_zero(amount: float) -> float:
    if not amount:
        raise ValueError("must be above zero")
    return amount


def _countable(rate: float) -> float:
    if rate > FREQUENCY.parse(_MOST_ERRORS):
        raise ValueError(f"past the limit of {_MOST_ERRORS}")
    return _above_zero(rate)


Share = Annotated[Ratio, AfterValidator(_above_zero)]


class OnHost(OpenEndedFault):
    node: str
    """One of the training job's hosts or spares."""


class Straggler(OnHost):
    """A host computes slowly."""

    kind: Literal["straggler"] = "straggler"
    factor: Annotated[Number, Field(gt=1, le=1000)] = 2
    """How many times as long its computations take."""


class Strike(OnHost):
    ratio: Share | None = None
    """The share of the host's gradients that it strikes. By default only the first."""


class BitFlip(Strike):
    """One bit flips in one element of a host's gradient. The seed picks the element."""

    kind: Literal["bit-flip"] = "bit-flip"
    bit: Annotated[Count, Field(ge=0, le=31)] = 30
    """Of a float32: 0 to 22 are its mantissa, 23 to 30 its exponent, and 31 its sign."""


class Nan(Strike):
    """One element of a host's gradient is not a number. The seed picks the element."""

    kind: Literal["nan"] = "nan"


class Miscompute(OnHost):
    """Now and then a host's result is slightly wrong, and looks right."""

    kind: Literal["miscompute"] = "miscompute"
    ratio: Share = written("25%")
    """The share of its computations, checks included."""


class Ecc(OnHost):
    """A host's accelerator corrects ever more memory errors. Its results stay right."""

    kind: Literal["ecc"] = "ecc"
    rate: Annotated[PerDay, AfterValidator(_countable)] = written("20/s")
    """Their rate after one second. It rises by as much in every second."""


HostFault = Straggler | BitFlip | Nan | Miscompute | Ecc
