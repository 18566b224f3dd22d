"""What the rules say. Known harm outranks a missing reading, which outranks health."""

from dataclasses import dataclass, field
from typing import Literal

Verdict = Literal["healthy", "unknown", "watch", "replace"]
SEVERITY: dict[Verdict, int] = {"healthy": 0, "unknown": 1, "watch": 2, "replace": 3}


@dataclass(frozen=True)
class Reason:
    rule: str
    verdict: Verdict
    lane: int | None
    text: str


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reasons: list[Reason]
    """Worst first. A healthy module has none."""
    not_judged: dict[str, str] = field(default_factory=dict)
    """The rules, or parts of rules, that had nothing to work on, and what each lacked."""


def on_lane(lane: int | None) -> str:
    return "" if lane is None else f"lane {lane} "


def ratio(value: float) -> str:
    """As in 3e-5 or 1.25e-7."""
    digits, exponent = f"{value:.2e}".split("e")
    return f"{digits.rstrip('0').rstrip('.')}e{int(exponent)}" if value else "0"
