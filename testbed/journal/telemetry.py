"""What an operator's monitoring sees, and what it concludes and does. None of it is the truth."""

from dataclasses import dataclass
from typing import Literal

from testbed.journal.event import Event

Policy = Literal["disable", "route-around", "cordon", "roll-back"]


@dataclass(frozen=True)
class PortReading(Event):
    node: str
    port: str
    link: str


@dataclass(frozen=True)
class Counters(PortReading):
    """One port, as its kernel has counted since the lab was built."""

    type = "counters"
    carrier: bool
    flaps: int
    """How often the port has lost carrier."""
    tx_frames: int
    tx_bytes: int
    rx_frames: int
    rx_bytes: int
    drops: int
    """Frames that found its queue full."""
    queued_bytes: int
    """What its queue holds at this moment."""


@dataclass(frozen=True)
class Optics(PortReading):
    """One port's module. Each list is by lane; `ber` and `esnr_db` are empty without carrier."""

    type = "optics"
    serial: str
    speed_bps: int
    temperature_c: float
    uncorrectables: int
    """The uncorrectable codewords so far."""
    symbol_errors: list[int]
    """The symbol errors corrected so far."""
    ber: list[float]
    """The bit error ratio before correction."""
    rx_dbm: list[float]
    bias_ma: list[float]
    esnr_db: list[float]
    modelled: bool = True


@dataclass(frozen=True)
class Ecc(Event):
    """The memory errors that a host's accelerator has corrected so far. They are modelled."""

    type = "ecc"
    node: str
    corrected: int


@dataclass(frozen=True)
class Alarm(Event):
    """A check that ran during the trial blames a node or a link."""

    type = "alarm"
    method: str
    culprit: str
    evidence: str
    step: int | None = None
    """The job's step that it is about, if any."""


@dataclass(frozen=True)
class Remedy(Event):
    """A policy has acted on a node or a link, or else says in `refused` why it would not."""

    type = "remedy"
    policy: Policy
    target: str
    reason: str
    refused: str | None = None
    lifted: bool = False
    """The policy has undone its earlier action."""

    @property
    def outcome(self) -> Literal["applied", "lifted", "refused"]:
        return "refused" if self.refused is not None else "lifted" if self.lifted else "applied"


@dataclass(frozen=True)
class Overhead(Event):
    """The CPU time that a method has used, on any node, since its last such event."""

    type = "overhead"
    method: str
    cpu_ns: int
