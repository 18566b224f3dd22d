"""One fault in a schedule. Only the injector acts on it; no node ever sees it."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, ClassVar

from testbed.fabric.graph import Fabric, Port
from testbed.journal import Severity

if TYPE_CHECKING:
    from testbed.faults.wear import Decline
    from testbed.spec.faults import FaultClass


class Action:
    """What a fault does. The injector has a hand for each kind."""

    effect: ClassVar[Severity]
    black_hole: ClassVar[bool] = False
    """Its links are not dead, but some packets never get across them."""


@dataclass(frozen=True)
class CutLinks(Action):
    """Take the links down, in the fault's mode."""

    effect = "dead"


@dataclass(frozen=True)
class Fault:
    kind: str
    target: str
    """What it hits, as the user named it: a link, unless `whole_node` or `group` says otherwise."""
    mode: str | None = "carrier"
    at_ns: int = 0
    duration_ns: int | None = None
    """Until its links work again, so with their training. None if they never do."""
    whole_node: bool = False
    id: int = 0
    action: Action = CutLinks()
    group: tuple[str, ...] | None = None
    """The links that it acts on, if any, where `target` only describes them."""
    decline: tuple[Decline, ...] = ()
    """What it does to its link's modelled modules."""

    @property
    def nodes(self) -> list[str]:
        return [self.target] if self.whole_node else []

    @property
    def end_ns(self) -> float:
        return inf if self.duration_ns is None else self.at_ns + self.duration_ns

    def ports(self, fabric: Fabric) -> list[Port]:
        """The first-named end of each link that it acts on."""
        if self.group is not None:
            return [fabric.port(name) for name in self.group]
        if self.whole_node:
            return fabric.ports[fabric.node(self.target).name]
        return [fabric.port(self.target)]

    def darkened(self, fabric: Fabric) -> list[Port]:
        """The ports that it leaves without a signal."""
        if not isinstance(self.action, CutLinks) or self.mode in ("silent", "one-way"):
            return []
        named = self.ports(fabric)
        return named if self.mode == "one-end" else [*named, *map(fabric.peer, named)]

    def training_ns(self, fabric: Fabric) -> int:
        """For how long after the repair its links are still dead."""
        times_ns = (fabric.physical.training_ns.get(port.link, 0) for port in self.darkened(fabric))
        return max(times_ns, default=0)

    def classify(self, stall_limit_ns: int) -> FaultClass | Severity:
        if self.action.effect != "dead":
            return self.action.effect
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
