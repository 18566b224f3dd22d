"""What the failure of one link, or of one switch, takes away. Worked out from the graph alone.

A host is *cut off* if it can no longer reach the largest group of hosts that switches still join.
Sets of hosts are integers, with a bit for each, which makes 25,000 failures a second's work.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple, cast

import networkx as nx

from testbed.fabric.graph import Fabric, Link, Port
from testbed.fabric.reach import Neighbours, components, numbered_components, trunks


class Loss(NamedTuple):
    name: str
    kind: str
    """A switch's role, or the roles of a link's ends, as in `leaf-spine`."""
    hosts_lost: int
    """How many are cut off."""
    bandwidth_lost_bps: int
    """A link's speed, or that of the links below a switch."""
    worst_share: float
    """The most that any node below loses of its bandwidth upwards."""


class Losses:
    def __init__(self, fabric: Fabric) -> None:
        self._fabric, self._trunks = fabric, trunks(fabric)
        self._tier = {name: node.tier for name, node in fabric.nodes.items()}
        self._speed = {link: fabric.speed_of(link) for link in fabric.links}
        self._bit = {host: 1 << number for number, host in enumerate(fabric.hosts)}
        self._served = {node: self._bit.get(node, 0) for node in self._trunks}
        self._capacity: Counter[tuple[str, bool]] = Counter()
        self._cables: Counter[tuple[str, str]] = Counter()
        for port in (port for ports in fabric.ports.values() for port in ports):
            self._capacity[port.node, self._climbs(port)] += self._speed[port.link]
            self._cables[port.node, port.neighbour] += 1
            if port.node in self._served and not fabric.is_mesh:
                self._served[port.node] |= self._bit.get(port.neighbour, 0)
        self._parts = list(components(self._trunks))
        self._part_of = numbered_components(self._trunks)
        self._groups = list(map(self._hosts_on, self._parts))
        self._island_of = numbered_components(
            {node: [port.neighbour for port in ports] for node, ports in fabric.ports.items()}
        )
        self._parts_on: dict[int, list[int]] = defaultdict(list)
        for number, part in enumerate(self._parts):
            self._parts_on[self._island_of[part[0]]].append(number)
        graph: nx.Graph[str] = nx.Graph((a, b) for a in self._trunks for b in self._trunks[a])
        blocks = cast(list[set[str]], list(nx.biconnected_components(graph)))  # the stub is wrong
        self._bridges = {frozenset(block) for block in blocks if len(block) == 2}
        self._blocks_of = Counter(node for block in blocks for node in block)

    @property
    def islands(self) -> int:
        """How many pieces the fabric is in already. Each is judged by itself."""
        return len(self._parts_on)

    def of_links(self) -> Iterator[Loss]:
        for link in self._fabric.links:
            low, high = sorted(self._fabric.ends(link), key=lambda port: self._tier[port.node])
            kind = "-".join(self._fabric.nodes[port.node].role for port in (low, high))
            speed, losers = self._speed[link], [low] if self._climbs(low) else [low, high]
            share = max(speed / self._capacity[port.node, self._climbs(low)] for port in losers)
            yield Loss(link.name, kind, self._cut_off_by(link, low.node, high.node), speed, share)

    def of_switches(self) -> Iterator[Loss]:
        for switch in () if self._fabric.is_mesh else self._trunks:
            below: Counter[str] = Counter()
            for port in map(self._fabric.peer, self._fabric.ports[switch]):
                if self._climbs(port):
                    below[port.node] += self._speed[port.link]
            shares = (lost / self._capacity[node, True] for node, lost in below.items())
            rest = [node for node in self._parts[self._part_of[switch]] if node != switch]
            if self._blocks_of[switch] > 1:
                groups = self._groups_in({node: self._trunks[node] for node in rest})
            else:
                groups = [self._hosts_on(rest)]
            role, lost = self._fabric.nodes[switch].role, self._cut_off(switch, groups)
            yield Loss(switch, role, lost, below.total(), max(shares, default=0))

    def _cut_off_by(self, link: Link, low: str, high: str) -> int:
        part = self._part_of[high]
        if low not in self._trunks:
            others = (port.neighbour for port in self._fabric.ports[low] if port.link is not link)
            if part in map(self._part_of.get, others):
                return 0
            return self._cut_off(high, [self._groups[part] & ~self._bit[low]])
        if self._cables[low, high] > 1 or frozenset((low, high)) not in self._bridges:
            return 0
        without = {node: self._trunks[node] for node in self._parts[part]}
        without |= {a: [n for n in without[a] if n != b] for a, b in ((low, high), (high, low))}
        return self._cut_off(high, self._groups_in(without))

    def _cut_off(self, node: str, groups: list[int]) -> int:
        """If the part of the switches that `node` is in were to serve only these groups."""
        parts = self._parts_on[self._island_of[node]]
        before = max(self._groups[part].bit_count() for part in parts)
        others = (self._groups[part] for part in parts if part != self._part_of[node])
        return before - max(map(int.bit_count, (0, *groups, *others)))

    def _groups_in(self, neighbours: Neighbours) -> list[int]:
        return list(map(self._hosts_on, components(neighbours)))

    def _hosts_on(self, nodes: Iterable[str]) -> int:
        return reduce(or_, map(self._served.__getitem__, nodes), 0)

    def _climbs(self, port: Port) -> bool:
        return self._tier[port.neighbour] > self._tier[port.node]
