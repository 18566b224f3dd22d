"""A symptom: one method's evidence against one node or link."""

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
"""The troubles, causes before their effects. `watch` is an anomaly that did no harm."""
SAME_CAUSE_NS = 1_000_000_000
"""Two symptoms that begin within this time may have one cause."""


class Symptom(NamedTuple):
    t_ns: int
    """When the method had enough evidence."""
    method: str
    culprit: str
    trouble: Trouble
    evidence: str
    since_ns: int
    """When the trouble began, as far as the method can tell."""
    until_ns: float = math.inf
    """For a node that was down, when it came back."""


def format_time(t_ns: float) -> str:
    """Format a time in a trial. A time before zero is shown as zero."""
    return format_duration(max(0, t_ns))


def format_kib(size_bytes: float) -> str:
    return f"{size_bytes / 1024:,.{1 if size_bytes < 10240 else 0}f} KiB"
