"""What one method has seen that points at one node or link."""

import math
from typing import Literal, NamedTuple, get_args

from testbed.text.durations import format_duration

Trouble = Literal[
    "node-down",
    "miswired",
    "corruption",
    "optics",
    "link-down",
    "loss",
    "slow-rank",
    "slow-link",
    "congestion",
    "delay",
    "memory-errors",
    "placement",
    "watch",
]
TROUBLES: tuple[Trouble, ...] = get_args(Trouble)
"""Causes come before what they could bring about. `watch` is an anomaly that has harmed nothing."""
TOGETHER_NS = 1_000_000_000
"""How far apart two things may seem to begin, and have one cause."""


class Sign(NamedTuple):
    t_ns: int
    """When the method had seen enough."""
    method: str
    culprit: str
    trouble: Trouble
    evidence: str
    since_ns: int
    """When it began, as far as the method can tell."""
    until_ns: float = math.inf
    """For a node that was down, when it was back."""


def moment(t_ns: float) -> str:
    """A time in a trial, as text. Whatever came before time zero is given as time zero."""
    return format_duration(max(0, t_ns))


def kibibytes(size_bytes: float) -> str:
    return f"{size_bytes / 1024:,.{1 if size_bytes < 10240 else 0}f} KiB"
