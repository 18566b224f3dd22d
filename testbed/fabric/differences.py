"""Compares the cables that were seen with those of a plan. Only what was observed is judged.

A port whose name is empty matches any port of its device.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from testbed.fabric.graph import End
from testbed.fabric.hostlist import natural_key


class Cable(NamedTuple):
    a: End
    b: End

    def flipped(self) -> "Cable":
        return Cable(self.b, self.a)


class Miswired(NamedTuple):
    port: End
    planned: End
    seen: End
    swapped_with: End | None = None
    """The port that has this one's planned cable, while this one has its."""


@dataclass
class Observation:
    """What was seen, under the plan's names wherever the plan has the device and the port."""

    cables: list[Cable] = field(default_factory=list)
    observed: set[str] = field(default_factory=set)
    """The devices whose every cable would have been seen."""
    nameless: set[str] = field(default_factory=set)
    """The devices that gave no name, and so may be any of the plan's."""
    unclear_ports: set[End] = field(default_factory=set)
    management_ports: set[End] = field(default_factory=set)


@dataclass
class Differences:
    as_planned: int = 0
    miswired: list[Miswired] = field(default_factory=list)
    missing: list[Cable] = field(default_factory=list)
    unplanned: list[Cable] = field(default_factory=list)
    not_judged: list[Cable] = field(default_factory=list)

    @property
    def differ(self) -> bool:
        return bool(self.miswired or self.missing or self.unplanned)


def compare(plan: Collection[Cable], seen: Observation) -> Differences:
    planned, others = _unmatched(plan, seen.cables)
    found = Differences(as_planned=len(plan) - len(planned))
    is_only_cable = _of_one_cable(plan) & _of_one_cable(seen.cables)
    at_port = _Pool(planned, lambda cable: (cable.a, cable.b))
    moved = []
    # A device that gave no name takes whichever planned cable the others leave.
    for cable in sorted(others, key=lambda it: not seen.nameless.isdisjoint(e.node for e in it)):
        is_nameless = not seen.nameless.isdisjoint(end.node for end in cable)
        sides = sorted((cable, cable.flipped()), key=lambda it: it.a.node not in seen.observed)
        for port, far in sides:
            may_anchor = port.port or is_nameless or port.node in is_only_cable
            if may_anchor and (meant := at_port.take([port])):
                if is_nameless:
                    found.not_judged.append(meant)
                else:
                    moved.append(Miswired(port, meant.b if meant.a == port else meant.a, far))
                break
        else:
            if not seen.nameless.issuperset(end.node for end in cable):
                found.unplanned.append(sides[0])
    found.miswired = sorted(_with_swaps(moved), key=lambda it: natural_key(str(it.port)))
    for cable in at_port.rest():
        is_watched = any(end.node in seen.observed for end in cable)
        is_judged = is_watched and seen.unclear_ports.isdisjoint(cable)
        (found.missing if is_judged else found.not_judged).append(cable)
    for cables in (found.missing, found.unplanned, found.not_judged):
        cables.sort(key=lambda cable: natural_key(str(cable.a)))
    return found


def merged(sightings: Iterable[list[Cable]]) -> list[Cable]:
    """Each cable once, however many of the lists have it."""
    cables: list[Cable] = []
    for more in sightings:
        cables += _unmatched(cables, more)[1]
    return cables


class _Pool:
    """Cables that can each be taken once, by any of their keys."""

    def __init__(
        self, cables: Iterable[Cable], keys_of: Callable[[Cable], Iterable[Hashable]]
    ) -> None:
        self._cables = dict(enumerate(cables))
        self._by_key: dict[Hashable, deque[int]] = defaultdict(deque)
        for number, cable in self._cables.items():
            for key in keys_of(cable):
                self._by_key[key].append(number)

    def take(self, keys: Iterable[Hashable]) -> Cable | None:
        for key in keys:
            numbers = self._by_key.get(key)
            while numbers:
                if cable := self._cables.pop(numbers.popleft(), None):
                    return cable
        return None

    def rest(self) -> list[Cable]:
        return list(self._cables.values())


def _unmatched(plan: Iterable[Cable], seen: Iterable[Cable]) -> tuple[list[Cable], list[Cable]]:
    """The planned cables that were not seen, and the seen ones that were not planned."""

    def offered(cable: Cable) -> Iterator[Hashable]:
        return map(frozenset, product(*((end, (end.node, None)) for end in cable)))

    def wanted(cable: Cable) -> Iterator[Hashable]:
        choices = ((end, (end.node, "")) if end.port else ((end.node, None),) for end in cable)
        return map(frozenset, product(*choices))

    pool = _Pool(plan, offered)
    best_named_first = sorted(seen, key=lambda cable: sum(not end.port for end in cable))
    others = [cable for cable in best_named_first if not pool.take(wanted(cable))]
    return pool.rest(), others


def _of_one_cable(cables: Iterable[Cable]) -> set[str]:
    uses = Counter(end.node for cable in cables for end in cable)
    return {node for node, number in uses.items() if number == 1}


def _with_swaps(moved: list[Miswired]) -> Iterator[Miswired]:
    """Mark each two ports that lead where the other should."""
    by_nodes: dict[tuple[str, str], list[Miswired]] = defaultdict(list)
    by_ports = {(it.planned, it.seen): it for it in moved}
    for it in moved:
        by_nodes[it.planned.node, it.seen.node].append(it)
    for it in moved:
        other = by_ports.get((it.seen, it.planned))
        if not it.seen.port and len(opposite := by_nodes[it.seen.node, it.planned.node]) == 1:
            other = opposite[0] if len(by_nodes[it.planned.node, it.seen.node]) == 1 else None
        yield it._replace(swapped_with=other.port if other and other is not it else None)
