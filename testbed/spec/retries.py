"""A reliable connection's retry budget. Ranks import this, so it must not import pydantic."""

from dataclasses import dataclass

IB_TICK_NS = 4096
MOST_RETRIES = 7
NEVER_NS = 1 << 62
"""The timeout of a timer that is switched off."""

NCCL_DEFAULTS = {14: "before 2.14", 18: "2.14 to 2.22", 20: "from 2.23"}
"""The NCCL versions that have each default of NCCL_IB_TIMEOUT."""


def ib_timeout_ns(exponent: int) -> int:
    """The time that a value of NCCL_IB_TIMEOUT stands for."""
    return IB_TICK_NS << exponent if 0 < exponent < 32 else NEVER_NS


@dataclass(frozen=True)
class Retries:
    """An outage shorter than `count` timeouts is survived. The error comes one timeout later."""

    timeout_ns: int
    count: int

    @property
    def survives_ns(self) -> int:
        return NEVER_NS if self.timeout_ns == NEVER_NS else self.count * self.timeout_ns
