"""The reference for routes: it works out every route of a table afresh, for any view."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from operator import attrgetter

from testbed.fabric.addresses import Addresses, Block, Prefix, rail_prefix
from testbed.fabric.graph import Fabric, Port
from testbed.fabric.routes import Dead, Hops, Route, Table, lookup

_HEALTHY: Dead = frozenset()


class FullRouter:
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
        self._cached_neighbours = lru_cache(maxsize=4096)(self._neighbours)
        self._distances = lru_cache(maxsize=4096)(self._breadth_first)
        self._cached_lost_rails = lru_cache(maxsize=16)(self._lost_rails)
        self._healthy: dict[str, Table] = {}
        self._ports_to: dict[tuple[str, str], list[Port]] = defaultdict(list)
        for port in chain.from_iterable(fabric.ports.values()):
            self._ports_to[port.node, port.neighbour].append(port)
        self._blocks_on: dict[str, list[Block]] = defaultdict(list)
        self._by_upstream: dict[tuple[int | None, frozenset[str]], list[Block]] = defaultdict(list)
        self._by_rail: dict[int | None, list[Block]] = defaultdict(list)
        for block in self.addresses.blocks:
            self._by_rail[block.rail].append(block)
            self._by_upstream[
                block.rail, self._cached_neighbours(frozenset(block.leaves), _HEALTHY)
            ].append(block)
            for leaf in block.leaves:
                self._blocks_on[leaf].append(block)

    def table(self, node: str, dead: Dead = _HEALTHY) -> Table:
        """A node's routing table, given the links that it believes dead."""
        table, addresses = self._planned_table(node, dead), self.addresses
        if not addresses.moved:
            return table
        return table | {
            Prefix(addresses.of(host, rail)): route
            for (host, rail), planned in addresses.moved.items()
            if host != node and (route := lookup(table, planned))
        }

    def _planned_table(self, node: str, dead: Dead) -> Table:
        if node not in self._healthy:
            self._healthy[node] = self._healthy_table(node)
        healthy = self._healthy[node]
        if not dead:
            return healthy
        table = {prefix: Route((), route.source) for prefix, route in healthy.items()}
        table.update(self._routes(node, self.addresses.blocks, dead))
        for rail, blocks in self._by_rail.items():
            if usual := healthy.get(whole := rail_prefix(rail)):
                covered = (b.prefix for b in blocks if node not in b.leaves)
                discard = Route((), usual.source)
                routes = {p: table.pop(p, discard) for p in covered if p not in healthy}
                table[whole] = commonest = Counter(routes.values()).most_common(1)[0][0]
                table |= {prefix: route for prefix, route in routes.items() if route != commonest}
        return table

    def hops(self, node: str, host: str, rail: int | None, dead: Dead) -> Hops:
        """The next hops from `node` to one address of `host`. Empty if `dead` leaves no path."""
        if self.fabric.is_mesh:
            return self._towards(node, [host], rail, dead)
        pinned = self._pinned_ports(host, rail, dead) if dead else []
        nics = [port for port in pinned or self.fabric.ports[host] if port.link not in dead]
        choices = (
            [nics] if rail is None else [[n] for n in self._by_preference(host, nics, rail, dead)]
        )
        for choice in choices:
            attached = tuple(self.fabric.peer(nic) for nic in choice if nic.neighbour == node)
            if hops := attached or self._towards(node, (n.neighbour for n in choice), rail, dead):
                return hops
        return ()

    def _healthy_table(self, node: str) -> Table:
        around = (node, *(port.neighbour for port in self.fabric.ports[node]))
        near = dict.fromkeys(block for leaf in around for block in self._blocks_on.get(leaf, ()))
        table: Table = {}
        unaggregated = list(near)
        for (rail, _), blocks in self._by_upstream.items():
            far, whole = (block for block in blocks if block not in near), rail_prefix(rail)
            first = list(islice(far, 2))
            if len(first) == 2 and whole not in table and self._is_routed(node, first[0]):
                table[whole] = next(self._routes(node, first, _HEALTHY))[1]
            else:
                unaggregated += [*first, *far]
        for block in unaggregated:
            routes = dict(self._routes(node, [block], _HEALTHY))
            if routes != {block.prefix: table.get(rail_prefix(block.rail))}:
                table |= routes
        return table

    def _is_routed(self, node: str, block: Block) -> bool:
        return bool(self._towards(node, block.leaves, block.rail, _HEALTHY))

    def _routes(
        self, node: str, blocks: Iterable[Block], dead: Dead
    ) -> Iterator[tuple[Prefix, Route]]:
        """A route for each reachable block, and for each host whose next hops differ."""
        with_dead_access_link = {end.node for link in dead - self._trunk_links for end in link.ends}
        for block in blocks:
            source, shared = self._source(node, block), Hops()
            if block.leaves and node not in block.leaves:
                shared = self._towards(node, block.leaves, block.rail, dead)
            if shared:
                yield block.prefix, Route(shared, source)
            for host, address in (
                block.members.items() if with_dead_access_link or not shared else ()
            ):
                if host != node and (host in with_dead_access_link or not shared):
                    hops = self.hops(node, host, block.rail, dead)
                    if hops != shared:
                        yield Prefix(address), Route(hops, source)

    def _towards(self, node: str, targets: Iterable[str], rail: int | None, dead: Dead) -> Hops:
        """The first hops of the shortest paths to the nearest of `targets`."""
        goal, pinned = frozenset(targets), self._pinned_ports(node, rail, dead)
        hops = self._shortest(node, goal, pinned, dead)
        if pinned and not (hops or dead):  # that NIC is cabled to no path
            hops = self._shortest(node, goal, [], dead)
        if len(hops) > 1 and rail is not None and node not in self._trunks:
            return tuple(self._by_preference(node, hops, rail, dead)[:1])
        return hops

    def _shortest(self, node: str, goal: frozenset[str], only: list[Port], dead: Dead) -> Hops:
        """The first hops of the shortest paths that begin with one of `only`, if it has any."""
        direct = (port for name in goal for port in self._ports_to.get((node, name), ()))
        usable = [p for p in direct if p.link not in dead and (not only or p in only)]
        if usable:
            return tuple(sorted(usable, key=attrgetter("number")))
        cut = dead & self._trunk_links
        distance = self._distances(self._cached_neighbours(goal, cut), cut)
        exits = only or self._trunks.get(node, self.fabric.ports[node])
        usable = [p for p in exits if p.link not in dead and p.neighbour in distance]
        least = min((distance[port.neighbour] for port in usable), default=0)
        return tuple(port for port in usable if distance[port.neighbour] == least)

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
        lost = self._cached_lost_rails(dead)

        def preference(port: Port) -> tuple[bool, bool, bool, int]:
            after = (port.number - rail) % count
            return after > 0, port.number // width != rail // width, port.number not in lost, after

        return sorted(ports, key=preference)

    def _lost_rails(self, dead: Dead) -> set[int]:
        ends = (port for link in dead for port in self.fabric.ends(link))
        return {port.number for port in ends if self.fabric.is_host(port.node)}

    def _source(self, node: str, block: Block) -> int | None:
        if not self.fabric.is_host(node):
            return None
        on_rail = block.rail is not None and block.rail < self.fabric.rails_of(node)
        return self.addresses.of(node, block.rail if on_rail else None)

    def _neighbours(self, nodes: frozenset[str], dead: Dead) -> frozenset[str]:
        """The switches next to `nodes`. Many leaves share them, so searches start here."""
        ports = (port for node in nodes for port in self._trunks[node])
        return frozenset(port.neighbour for port in ports if port.link not in dead)

    def _breadth_first(self, targets: frozenset[str], dead: Dead) -> dict[str, int]:
        """Hops from each node that forwards to the nearest of `targets`, breadth first."""
        distance = dict.fromkeys(targets, 0)
        frontier = list(targets)
        for node in frontier:
            for port in self._trunks[node]:
                if port.link not in dead and port.neighbour not in distance:
                    distance[port.neighbour] = distance[node] + 1
                    frontier.append(port.neighbour)
        return distance
