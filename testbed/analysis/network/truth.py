"""What the faults in force have made of each link, and which nodes are placed to know of it."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from testbed import journal
from testbed.analysis.network.islands import Islands

Health = Literal["healthy", "degraded", "dead"]

_NOBODY: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Holders(journal.Event):
    """Only these nodes hold a belief about the link. It is worked out, and is in no journal."""

    type = "holders"
    link: str
    nodes: frozenset[str]


@dataclass(slots=True)
class LinkTruth:
    """One link, from one fault's start or end to the next."""

    dead: bool
    degraded: bool
    live_ends: Set[str]
    informed: Set[str]
    """The live nodes that are an end of it, or have a working path to a live end. Where daemons own
    the routes, they are those that forward over it."""
    cut_off: Set[str]
    """The other live nodes that hold a belief about it."""

    @property
    def health(self) -> Health:
        return "dead" if self.dead else "degraded" if self.degraded else "healthy"

    def misleads(self, nodes: Set[str], believing_down: Set[str]) -> bool:
        """Whether any of these nodes is wrong about it."""
        if self.dead:
            return not nodes <= believing_down
        return not (self.degraded or nodes.isdisjoint(believing_down))


class Truth(dict[str, LinkTruth]):
    """Each link's truth, worked out when it is first asked for after a fault."""

    def __init__(self, ends: dict[str, tuple[str, str]]) -> None:
        self._ends = ends
        self.nodes = dict.fromkeys(node for pair in ends.values() for node in pair)
        self.live = set(self.nodes)
        self._dead: dict[str, int] = {}
        self._degraded: dict[str, int] = {}
        self._failures: dict[str, int] = {}
        self._holders: dict[str, frozenset[str]] = {}
        # Hosts count as ways between nodes, since they relay link state.
        self._islands = lru_cache(maxsize=256)(Islands(ends).without)
        self._island = self._islands(_NOBODY, _NOBODY)

    @property
    def failed(self) -> list[str]:
        return [node for node in self.nodes if node in self._failures] if self._failures else []

    def is_dead(self, link: str) -> bool:
        return link in self._dead

    def on_fault(self, fault: journal.Fault) -> None:
        change = 1 if fault.phase == "start" else -1
        if fault.effect == "degraded":
            _count(self._degraded, fault.links, change)
        elif fault.effect == "dead":
            _count(self._dead, fault.links, change)
            if fault.nodes:
                _count(self._failures, fault.nodes, change)
                self.live = self.nodes.keys() - self._failures.keys()
            self._island = self._islands(_in_force(self._dead), _in_force(self._failures))
        self.clear()

    def on_holders(self, holders: Holders) -> None:
        self._holders[holders.link] = holders.nodes
        self.pop(holders.link, None)

    def __missing__(self, link: str) -> LinkTruth:
        a, b = ends = self._ends[link]
        near, far = self._island.get(a, _NOBODY), self._island.get(b, _NOBODY)
        cut_off = self.live - near if near is far else self.live - near - far
        informed = self.live - cut_off if cut_off else self.live
        if link in self._holders:  # a routing protocol's own timers tell a node that is cut off
            informed, cut_off = self.live & self._holders[link], set()
        dead, degraded = self.is_dead(link), link in self._degraded
        self[link] = LinkTruth(dead, degraded, self.live.intersection(ends), informed, cut_off)
        return self[link]


def _count(faults: dict[str, int], names: Iterable[str], change: int) -> None:
    """Keep the number of faults on each link or node that has any."""
    for name in set(names):
        if number := faults.pop(name, 0) + change:
            faults[name] = number


def _in_force(faults: dict[str, int]) -> frozenset[str]:
    return frozenset([name for name, number in faults.items() if number > 0])
