"""What a fault can do besides cutting links. A lab needs these, and not how they were written."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from testbed.fabric.graph import Fabric, Port
from testbed.fabric.physical import Queueing
from testbed.faults.fault import Action, CutLinks, Fault
from testbed.faults.quality import Quality
from testbed.journal import Severity
from testbed.spec.limits import FLOW_CLASSES


class Level(NamedTuple):
    after_ns: int
    """From the fault's onset."""
    quality: Quality


@dataclass(frozen=True)
class Impair(Action):
    """The fault's mode is its direction."""

    effect: ClassVar[Severity] = "degraded"
    levels: tuple[Level, ...]
    """Each holds until the next."""


class Harmless(Impair):
    """It costs no frame anything, so the link is still healthy."""

    effect = "stress"


class Fatal(Impair):
    """No frame survives it, so the link is dead."""

    effect = "dead"


@dataclass(frozen=True)
class DropMatching(Action):
    """Drop some IP packets. The fault's mode is its direction."""

    effect = "degraded"
    black_hole = True


@dataclass(frozen=True)
class DropFlows(DropMatching):
    classes: int = FLOW_CLASSES
    """How many of the classes of flow between hosts it drops."""


@dataclass(frozen=True)
class DropOversize(DropMatching):
    longest: int


@dataclass(frozen=True)
class SwapCables(Action):
    """Exchange the first-named ends of the fault's two links. Neither joins its own ports then."""

    effect = "dead"


@dataclass(frozen=True)
class Restart(CutLinks):
    """As the node's links come back, its software starts afresh."""


@dataclass(frozen=True)
class Pause(Action):
    effect = "stress"
    kernel_too: bool


@dataclass(frozen=True)
class CpuLoad(Action):
    effect = "stress"
    cores: int | None
    """None for all that the lab has."""


@dataclass(frozen=True)
class Saturate(Action):
    effect = "stress"


@dataclass(frozen=True)
class GpuDefect(Action):
    """Put a defect of the fault's kind into a host's accelerator."""

    effect = "stress"
    seed: int
    amount: float = 0
    """A straggler's factor, the bit to flip, or how fast the ECC errors a second rise."""
    ratio: float = 0
    """The share of computations that it strikes; 0 for only the first."""


class Burst(NamedTuple):
    size_bytes: int
    interval_ns: int


@dataclass(frozen=True)
class SendFlows(Action):
    effect = "stress"
    senders: tuple[str, ...]
    """A host for each connection."""
    receiver: str
    rail: int
    burst: Burst | None
    """None to send without a break."""


@dataclass(frozen=True)
class SetQueue(Action):
    """The fault's mode is its direction."""

    effect = "degraded"
    queueing: Queueing


def senders(fault: Fault, fabric: Fabric) -> list[Port]:
    """The ends whose frames an impairment acts on."""
    ways = {"tx": (True, False), "rx": (False, True)}.get(fault.mode or "", (True, True))
    ends = [(port, fabric.peer(port)) for port in fault.ports(fabric)]
    return [end for pair in ends for end, named in zip(pair, ways, strict=True) if named]


def overlay(standing: Queueing, faults: Iterable[Queueing]) -> Queueing:
    """A fault replaces the topology's setting. Of several, the lowest holds, and `off` last."""
    held = list(faults)
    depth = min((queue.depth for queue in held if queue.depth), default=standing.depth)
    otherwise = "off" if any(queue.ecn == "off" for queue in held) else standing.ecn
    thresholds = [queue.ecn for queue in held if isinstance(queue.ecn, int)]
    return Queueing(depth, min(thresholds) if thresholds else otherwise)
