"""Which nodes can still reach each other, without some links and nodes."""

from collections import defaultdict
from collections.abc import Mapping, Set


class Islands:
    def __init__(self, ends: Mapping[str, tuple[str, str]]) -> None:
        self._ends = ends
        self._neighbours: dict[str, set[str]] = defaultdict(set)
        self._links_between: dict[frozenset[str], list[str]] = defaultdict(list)
        for link, (a, b) in ends.items():
            self._neighbours[a].add(b)
            self._neighbours[b].add(a)
            self._links_between[frozenset((a, b))].append(link)

    def without(self, dead: Set[str], failed: Set[str] = frozenset()) -> dict[str, set[str]]:
        """Each node's island. The nodes of one island share one set."""
        neighbours = dict(self._neighbours)
        for a, b in (self._ends[link] for link in dead if link in self._ends):
            if all(link in dead for link in self._links_between[frozenset((a, b))]):
                neighbours[a], neighbours[b] = neighbours[a] - {b}, neighbours[b] - {a}
        found: dict[str, set[str]] = {}
        for first in neighbours:
            if first not in found and first not in failed:
                island, frontier = {first}, {first}
                while frontier:
                    frontier = set().union(*map(neighbours.__getitem__, frontier)) - island - failed
                    island |= frontier
                found |= dict.fromkeys(island, island)
        return found
