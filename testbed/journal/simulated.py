"""The journal's events from the simulator: lines that stand for many, and line rate's outcomes."""

from dataclasses import dataclass, field
from typing import Literal

from testbed.journal.event import Event


@dataclass(frozen=True)
class Steps(Event):
    """Every rank finished `count` steps of equal length, from `step` on."""

    type = "steps"
    job: str
    step: int
    start_ns: int
    count: int


@dataclass(frozen=True)
class Wave(Event):
    """Each of these nodes had the same `view` or `route` event at this instant."""

    type = "wave"
    of: Literal["view", "route"]
    nodes: list[str]
    link: str
    state: Literal["up", "down"]


@dataclass(frozen=True)
class AtLineRate(Event):
    """What became of a job when this trial was simulated again at line rate.

    With `fault`, that is what one fault did to it. With `refused`, why it could not be simulated.
    """

    type = "line-rate"
    job: str
    fault: int | None = None
    outcome: str | None = None
    stall_ms: float | None = None
    goodput: float | None = None
    censored: list[str] = field(default_factory=list)
    refused: str | None = None
