"""The next hops from a node to an address, as a pure function of the links believed dead.

Traffic takes the shortest paths through switches; hosts forward only in a mesh. A rail address is
reached over its own NIC while that works, and otherwise over another of the host's that does.
Nodes that hold the same view agree on that NIC, so their routes have no loop. A pinned host's
traffic on a rail comes and goes only by the ports of that rail's NIC.

A search depends only on the cabling and the view, so nodes that hold the same view share it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import chain
from operator import attrgetter

from testbed.errors import InputError
from testbed.fabric.addresses import Addresses, dotted
from testbed.fabric.graph import End, Fabric, Link, Port

Dead = frozenset[Link]
"""The links that a node believes to be down."""
Hops = tuple[Port, ...]
Goal = frozenset[str]
"""Nodes that forward. A search looks for the nearest of them."""

HEALTHY: Dead = frozenset()
ELSEWHERE = Link(-1, "elsewhere", (End("", ""), End("", "")), 0)
"""A link of no fabric. With only this dead, routes show what any failure at all changes."""


class NextHops:
    def __init__(self, fabric: Fabric) -> None:
        self.fabric = fabric
        self.addresses = Addresses(fabric)
        self._trunk_links = frozenset(
            link for link in fabric.links if all(fabric.forwards(end.node) for end in link.ends)
        )
        self._trunks = {
            node: [port for port in ports if port.link in self._trunk_links]
            for node, ports in fabric.ports.items()
            if fabric.forwards(node)
        }
        self._ports_to: dict[str, dict[str, list[Port]]] = {node: {} for node in fabric.nodes}
        for port in chain.from_iterable(fabric.ports.values()):
            self._ports_to[port.node].setdefault(port.neighbour, []).append(port)
        self.upstream = lru_cache(maxsize=4096)(self._upstream)
        self.lost_nics = lru_cache(maxsize=16)(self._lost_nics)
        self.displaced = lru_cache(maxsize=16)(self._displaced)
        self._lost_rails = lru_cache(maxsize=16)(lambda it: {p.number for p in self.lost_nics(it)})
        self._cut = lru_cache(maxsize=16)(self._trunk_links.intersection)
        self._distances = lru_cache(maxsize=4096)(self._breadth_first)
        self._entrances = lru_cache(maxsize=4096)(self._entrances_in_order)

    def hops(self, node: str, host: str, rail: int | None, dead: Dead) -> Hops:
        """The next hops from `node` to one address of `host`. Empty if `dead` leaves no path."""
        if self.fabric.is_mesh:
            return self.towards(node, frozenset([host]), rail, dead)
        for nics in self._entrances(host, rail, dead):
            if hops := self._to_nics(node, nics, rail, dead):
                return hops
        return ()

    def ways_in(self, node: str, host: str, rail: int | None, dead: Dead) -> Iterator[Hops]:
        """The NICs by which `node` could reach that address, best first. `hops` takes the first."""
        entrances = self._entrances(host, rail, dead)
        return (nics for nics in entrances if self._to_nics(node, nics, rail, dead))

    def towards(self, node: str, goal: Goal, rail: int | None, dead: Dead) -> Hops:
        """The first hops of the shortest paths to the nearest node of `goal`."""
        pinned = self._pinned_ports(node, rail, dead)
        hops = self._shortest(node, goal, pinned, dead)
        if pinned and not (hops or dead):  # that NIC is cabled to no path
            hops = self._shortest(node, goal, [], dead)
        if len(hops) > 1 and rail is not None and node not in self._trunks:
            ports = self.fabric.ports[node]
            own = ports[rail % len(ports)]
            return (own if own in hops else self._by_preference(node, hops, rail, dead)[0],)
        return hops

    def spread(self, node: str, address: int, dead: Dead = HEALTHY) -> dict[Port, float]:
        """The share of the traffic from `node` to `address` that leaves by each port."""
        shares: dict[Port, float] = defaultdict(float)
        share_at, (host, rail) = {node: 1.0}, self.addresses.holder(address)
        for _ in self.fabric.nodes:  # a hop at a time, since a mesh has too many paths to list
            onward: dict[str, float] = defaultdict(float)
            for holder, share in share_at.items():
                if not (hops := self.hops(holder, host, rail, dead)):
                    raise InputError(f"no path leads from {holder} to {dotted(address)}")
                for port in hops:
                    shares[port] += share / len(hops)
                    onward[port.neighbour] += share / len(hops)
            onward.pop(host, None)
            if not (share_at := onward):
                break
        return shares

    def may_strand(self, dead: Dead) -> bool:
        """False if every node still has a path to every address to which it had one."""
        cut = self._cut(dead)
        for nic in self.lost_nics(dead):
            usable = self._pinned_ports(nic.node, nic.number, dead) or self.fabric.ports[nic.node]
            spare = (port for port in usable if port.link not in dead)
            if not any(self._are_joined(nic.neighbour, port.neighbour, cut) for port in spare):
                return True
        return not all(self._are_joined(link.ends[0].node, link.ends[1].node, cut) for link in cut)

    def _are_joined(self, one: str, other: str, cut: Dead) -> bool:
        """One search answers for the whole of a connected fabric, so that one is tried first."""
        reached = self._distances(frozenset([next(iter(self._trunks))]), cut)
        return other in (reached if one in reached else self._distances(frozenset([one]), cut))

    def _entrances_in_order(self, host: str, rail: int | None, dead: Dead) -> list[Hops]:
        """The ports by which an address may be reached: one at a time if it is on a rail."""
        pinned = self._pinned_ports(host, rail, dead) if dead else []
        nics = [port for port in pinned or self.fabric.ports[host] if port.link not in dead]
        if rail is None:
            return [tuple(nics)]
        return [(nic,) for nic in self._by_preference(host, nics, rail, dead)]

    def _to_nics(self, node: str, nics: Hops, rail: int | None, dead: Dead) -> Hops:
        leaves = frozenset([nic.neighbour for nic in nics])
        if node in leaves:
            return tuple([self.fabric.peer(nic) for nic in nics if nic.neighbour == node])
        return self.towards(node, leaves, rail, dead)

    def _shortest(self, node: str, goal: Goal, only: list[Port], dead: Dead) -> Hops:
        """The first hops of the shortest paths that begin with one of `only`, if it has any."""
        ports_to = self._ports_to[node]
        if adjacent := ports_to.keys() & goal:
            direct = [port for name in adjacent for port in ports_to[name] if port.link not in dead]
            if usable := [port for port in direct if port in only] if only else direct:
                return tuple(sorted(usable, key=attrgetter("number")))
        cut = self._cut(dead)
        distance = self._distances(self.upstream(goal, cut), cut)
        hops, least = [], len(self._trunks)
        for port in only or self._trunks.get(node, self.fabric.ports[node]):
            away = distance.get(port.neighbour)
            if away is not None and away <= least and port.link not in dead:
                if away < least:
                    hops, least = [port], away
                else:
                    hops.append(port)
        return tuple(hops)

    def _pinned_ports(self, node: str, rail: int | None, dead: Dead) -> list[Port]:
        """The ports to which a node's traffic on this rail must keep. Empty if it is free."""
        fabric = self.fabric
        if rail is None or node not in fabric.pinned or (dead and not fabric.pins_hold):
            return []
        return fabric.nic_ports(node, rail)

    def _by_preference(self, host: str, ports: Iterable[Port], rail: int, dead: Dead) -> list[Port]:
        """Sort a host's ports by preference for carrying `rail`.

        The rail's own port comes first, then the rest of its NIC, then ports on a rail that another
        host has lost (a job may be leaving those idle), and then the following ports, wrapping
        round.
        """
        count, width = len(self.fabric.ports[host]), self.fabric.ports_per_nic
        lost = self._lost_rails(dead)

        def preference(port: Port) -> tuple[bool, bool, bool, int]:
            after = (port.number - rail) % count
            return after > 0, port.number // width != rail // width, port.number not in lost, after

        return sorted(ports, key=preference)

    def _lost_nics(self, dead: Dead) -> list[Port]:
        """The ports of hosts under leaves whose links are dead, in order."""
        links = sorted(dead - self._trunk_links, key=attrgetter("index"))
        ends = (port for link in links if link is not ELSEWHERE for port in self.fabric.ends(link))
        return [port for port in ends if port.node not in self._trunks]

    def _displaced(self, dead: Dead) -> dict[str, list[Goal]]:
        """For each node that forwards, the goals whose distance from it `dead` has changed.

        The goals are each block's leaves, or each host of a mesh.
        """
        found: dict[str, list[Goal]] = defaultdict(list)
        if not (cut := self._cut(dead)):
            return found
        ends = {end.node for link in cut for end in link.ends}
        by_search: dict[tuple[Goal, Goal], list[Goal]] = defaultdict(list)
        for goal, usual in self._usual_upstream.items():
            by_search[usual, usual if ends.isdisjoint(goal) else self.upstream(goal, cut)] += [goal]
        for (usual, left), goals in by_search.items():
            before, after = self._distances(usual, HEALTHY), self._distances(left, cut)
            for node, _ in () if before is after else before.items() - after.items():
                found[node] += goals
        return found

    @cached_property
    def _usual_upstream(self) -> dict[Goal, Goal]:
        blocks, hosts = self.addresses.blocks, self.fabric.hosts
        goals = ([it] for it in hosts) if self.fabric.is_mesh else (it.leaves for it in blocks)
        return {goal: self.upstream(goal, HEALTHY) for goal in map(frozenset, goals)}

    def _upstream(self, goal: Goal, cut: Dead) -> Goal:
        """The switches next to `goal`. Many leaves share them, so searches start here."""
        ports = (port for node in goal for port in self._trunks[node])
        return frozenset(port.neighbour for port in ports if port.link not in cut)

    def _breadth_first(self, targets: Goal, cut: Dead) -> dict[str, int]:
        """Hops from each node that forwards to the nearest of `targets`, breadth first."""
        if cut and self._still_hold(usual := self._distances(targets, HEALTHY), cut):
            return usual
        distance = dict.fromkeys(targets, 0)
        frontier = list(targets)
        for node in frontier:
            for port in self._trunks[node]:
                if port.neighbour not in distance and port.link not in cut:
                    distance[port.neighbour] = distance[node] + 1
                    frontier.append(port.neighbour)
        return distance

    def _still_hold(self, distance: dict[str, int], cut: Dead) -> bool:
        """Whether each end of a cut link still has a neighbour that is nearer than itself."""
        return all(
            any(distance[p.neighbour] < away and p.link not in cut for p in self._trunks[node])
            for node in {end.node for link in cut for end in link.ends}
            if (away := distance.get(node))
        )
