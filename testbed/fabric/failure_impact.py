"""The impact of each single link or switch failure, computed from the graph alone.

A host is *cut off* if it cannot reach the largest group of hosts that switches still join. Sets of
hosts are bit masks, so 25,000 failures take about a second.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple, cast

import networkx as nx

from testbed.fabric.graph import Fabric, Link, Port
from testbed.fabric.reachability import (
    Neighbours,
    components,
    forwarding_graph,
    numbered_components,
)


class Impact(NamedTuple):
    name: str
    kind: str
    """A switch's role, or the roles of a link's ends, as in `leaf-spine`."""
    hosts_lost: int
    """How many hosts are cut off."""
    bandwidth_lost_bps: int
    """A link's speed, or that of the links below a switch."""
    worst_share: float
    """The largest share of its uplink bandwidth that any node below loses."""


class FailureAnalysis:
    def __init__(self, fabric: Fabric) -> None:
        self._fabric, self._forwarding = fabric, forwarding_graph(fabric)
        self._tier = {name: node.tier for name, node in fabric.nodes.items()}
        self._speed = {link: fabric.speed_of(link) for link in fabric.links}
        self._bit = {host: 1 << number for number, host in enumerate(fabric.hosts)}
        self._served = {node: self._bit.get(node, 0) for node in self._forwarding}
        self._capacity: Counter[tuple[str, bool]] = Counter()
        self._cables: Counter[tuple[str, str]] = Counter()
        for port in (port for ports in fabric.ports.values() for port in ports):
            self._capacity[port.node, self._is_uplink(port)] += self._speed[port.link]
            self._cables[port.node, port.neighbour] += 1
            if port.node in self._served and not fabric.is_mesh:
                self._served[port.node] |= self._bit.get(port.neighbour, 0)
        self._components = list(components(self._forwarding))
        self._component_of = numbered_components(self._forwarding)
        self._groups = list(map(self._hosts_on, self._components))
        self._island_of = numbered_components(
            {node: [port.neighbour for port in ports] for node, ports in fabric.ports.items()}
        )
        self._components_on: dict[int, list[int]] = defaultdict(list)
        for number, component in enumerate(self._components):
            self._components_on[self._island_of[component[0]]].append(number)
        graph: nx.Graph[str] = nx.Graph(
            (a, b) for a in self._forwarding for b in self._forwarding[a]
        )
        blocks = cast(list[set[str]], list(nx.biconnected_components(graph)))  # the stub is wrong
        self._bridges = {frozenset(block) for block in blocks if len(block) == 2}
        self._blocks_of = Counter(node for block in blocks for node in block)

    @property
    def islands(self) -> int:
        """How many disconnected pieces the healthy fabric has. Each is analysed separately."""
        return len(self._components_on)

    def of_links(self) -> Iterator[Impact]:
        for link in self._fabric.links:
            low, high = sorted(self._fabric.ends(link), key=lambda port: self._tier[port.node])
            kind = "-".join(self._fabric.nodes[port.node].role for port in (low, high))
            speed, affected = self._speed[link], [low] if self._is_uplink(low) else [low, high]
            share = max(
                speed / self._capacity[port.node, self._is_uplink(low)] for port in affected
            )
            yield Impact(link.name, kind, self._cut_off_by(link, low.node, high.node), speed, share)

    def of_switches(self) -> Iterator[Impact]:
        for switch in () if self._fabric.is_mesh else self._forwarding:
            below: Counter[str] = Counter()
            for port in map(self._fabric.peer, self._fabric.ports[switch]):
                if self._is_uplink(port):
                    below[port.node] += self._speed[port.link]
            shares = (lost / self._capacity[node, True] for node, lost in below.items())
            rest = [node for node in self._components[self._component_of[switch]] if node != switch]
            if self._blocks_of[switch] > 1:
                groups = self._groups_in({node: self._forwarding[node] for node in rest})
            else:
                groups = [self._hosts_on(rest)]
            role, lost = self._fabric.nodes[switch].role, self._cut_off(switch, groups)
            yield Impact(switch, role, lost, below.total(), max(shares, default=0))

    def _cut_off_by(self, link: Link, low: str, high: str) -> int:
        component = self._component_of[high]
        if low not in self._forwarding:
            others = (port.neighbour for port in self._fabric.ports[low] if port.link is not link)
            if component in map(self._component_of.get, others):
                return 0
            return self._cut_off(high, [self._groups[component] & ~self._bit[low]])
        if self._cables[low, high] > 1 or frozenset((low, high)) not in self._bridges:
            return 0
        without = {node: self._forwarding[node] for node in self._components[component]}
        without |= {a: [n for n in without[a] if n != b] for a, b in ((low, high), (high, low))}
        return self._cut_off(high, self._groups_in(without))

    def _cut_off(self, node: str, groups: list[int]) -> int:
        """How many hosts are cut off if `node`'s component serves only these groups."""
        on_island = self._components_on[self._island_of[node]]
        before = max(self._groups[component].bit_count() for component in on_island)
        others = (
            self._groups[component]
            for component in on_island
            if component != self._component_of[node]
        )
        return before - max(map(int.bit_count, (0, *groups, *others)))

    def _groups_in(self, neighbours: Neighbours) -> list[int]:
        return list(map(self._hosts_on, components(neighbours)))

    def _hosts_on(self, nodes: Iterable[str]) -> int:
        return reduce(or_, map(self._served.__getitem__, nodes), 0)

    def _is_uplink(self, port: Port) -> bool:
        return self._tier[port.neighbour] > self._tier[port.node]
