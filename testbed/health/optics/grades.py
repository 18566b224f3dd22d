"""The result of the optics rules. Known harm outranks a missing reading, which outranks health."""

from dataclasses import dataclass, field
from typing import Literal

Grade = Literal["healthy", "unknown", "watch", "replace"]
"""The grade of a module. `testbed optics` prints it, and stores it, as `verdict`."""
SEVERITY: dict[Grade, int] = {"healthy": 0, "unknown": 1, "watch": 2, "replace": 3}


@dataclass(frozen=True)
class Reason:
    rule: str
    verdict: Grade
    lane: int | None
    text: str


@dataclass(frozen=True)
class Judgement:
    verdict: Grade
    reasons: list[Reason]
    """The reasons, worst first. A healthy module has none."""
    not_judged: dict[str, str] = field(default_factory=dict)
    """The rules, or parts of rules, that lacked data, and what each lacked."""


def on_lane(lane: int | None) -> str:
    return "" if lane is None else f"lane {lane} "


def format_ratio(value: float) -> str:
    """Format an error ratio, as in 3e-5 or 1.25e-7."""
    digits, exponent = f"{value:.2e}".split("e")
    return f"{digits.rstrip('0').rstrip('.')}e{int(exponent)}" if value else "0"
