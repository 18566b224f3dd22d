"""One outage in a schedule. Only the injector acts on it; no node ever sees it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from testbed.fabric.graph import Fabric, Port

if TYPE_CHECKING:
    from testbed.spec.faults import FaultClass, Mode


@dataclass(frozen=True)
class Fault:
    kind: Literal["flap", "fail"]
    target: str
    """A link or, with `whole_node`, a node, as the user named it."""
    mode: Mode = "carrier"
    at_ns: int = 0
    duration_ns: int | None = None
    """None for a fault that is never repaired."""
    whole_node: bool = False
    id: int = 0

    @property
    def nodes(self) -> list[str]:
        return [self.target] if self.whole_node else []

    def ports(self, fabric: Fabric) -> list[Port]:
        """The first-named end of each link that it takes down."""
        if self.whole_node:
            return fabric.ports[fabric.node(self.target).name]
        return [fabric.port(self.target)]

    def classify(self, stall_limit_ns: int) -> FaultClass:
        if self.duration_ns is None:
            return "hard"
        return "self-healing" if self.duration_ns < stall_limit_ns else "disruptive"


@dataclass(frozen=True)
class Timetable:
    """A schedule, placed on the monotonic clock."""

    faults: tuple[Fault, ...]
    zero_ns: int
    duration_ns: int
    warmup_ns: int
    stall_limit_ns: int
