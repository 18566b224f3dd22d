"""One fault in a schedule. Only the injector acts on it, and no node ever sees it.

The programs inside a lab import this module, so it imports neither pydantic nor the fault kinds.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, ClassVar, Literal

from testbed import journal
from testbed.fabric.graph import Fabric, Link, Port
from testbed.journal import Severity
from testbed.spec.fault_terms import FaultClass

if TYPE_CHECKING:
    from testbed.faults.wear import WearLevel


class Action:
    """What a fault asks of the lab. Each subclass has an effect in `testbed.inject.effects`."""

    severity: ClassVar[Severity]
    black_hole: ClassVar[bool] = False
    """The fault's links are not dead, but some packets never get across them."""


@dataclass(frozen=True)
class CutLinks(Action):
    """Take the fault's links down, in the fault's mode."""

    severity = "dead"


@dataclass(frozen=True)
class Fault:
    kind: str
    target: str
    """What it hits, as the user named it: a link, unless `whole_node` or `group` says otherwise."""
    mode: str | None = "carrier"
    at_ns: int = 0
    duration_ns: int | None = None
    """The time until its links work again, link training included. None if they never do."""
    whole_node: bool = False
    id: int = 0
    action: Action = CutLinks()
    group: tuple[str, ...] | None = None
    """If not None, the links that it acts on, which may be none. `target` is then only a label."""
    wear_levels: tuple[WearLevel, ...] = ()
    """How the readings of its link's modelled optical modules worsen while it lasts."""

    @property
    def nodes(self) -> list[str]:
        return [self.target] if self.whole_node else []

    @property
    def end_ns(self) -> float:
        return inf if self.duration_ns is None else self.at_ns + self.duration_ns

    def ports(self, fabric: Fabric) -> list[Port]:
        """The first-named end of each link that the fault acts on."""
        if self.group is not None:
            return [fabric.port(name) for name in self.group]
        if self.whole_node:
            return fabric.ports[fabric.node(self.target).name]
        return [fabric.port(self.target)]

    def ports_without_signal(self, fabric: Fabric) -> list[Port]:
        """The ports that lose their signal, and so their carrier, under this fault."""
        if not isinstance(self.action, CutLinks) or self.mode in ("silent", "one-way"):
            return []
        named = self.ports(fabric)
        return named if self.mode == "one-end" else [*named, *map(fabric.peer, named)]

    def training_ns(self, fabric: Fabric) -> int:
        """How long link training keeps the fault's links dead after the repair."""
        times_ns = (
            fabric.physical.training_ns.get(port.link, 0)
            for port in self.ports_without_signal(fabric)
        )
        return max(times_ns, default=0)

    def classify(self, stall_limit_ns: int) -> FaultClass | Severity:
        """The `class` of the results: an outage's by its length, and otherwise the severity."""
        if self.action.severity != "dead":
            return self.action.severity
        if self.duration_ns is None:
            return "hard"
        return "self-healing" if self.duration_ns < stall_limit_ns else "disruptive"

    def event(
        self,
        t_ns: int,
        phase: Literal["start", "end"],
        links: Iterable[Link],
        stall_limit_ns: int | None,
        late_ns: int = 0,
    ) -> journal.Fault:
        """The journal's line for its start or its end. With no stall limit it has no class."""
        return journal.Fault(
            t_ns,
            self.id,
            phase,
            [link.name for link in links],
            self.nodes,
            self.action.severity,
            kind=self.kind,
            mode=self.mode,
            target=self.target,
            fault_class=self.classify(stall_limit_ns) if stall_limit_ns else None,
            late_ns=late_ns,
            black_hole=self.action.black_hole,
        )


def starts_and_ends(faults: Iterable[Fault]) -> list[tuple[int, Fault]]:
    """Each fault's start, as +1, and its end, as -1, in order of time. In a tie, ends go first."""
    timed = [(t_ns, step, it) for it in faults for t_ns, step in ((it.at_ns, 1), (it.end_ns, -1))]
    return [(step, fault) for _, step, fault in sorted(timed, key=lambda change: change[:2])]


@dataclass(frozen=True)
class Timetable:
    """A schedule, with its time zero on the monotonic clock."""

    faults: tuple[Fault, ...]
    zero_ns: int
    duration_ns: int
    warmup_ns: int
    stall_limit_ns: int
