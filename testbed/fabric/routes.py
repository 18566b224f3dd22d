"""A node's routing table as a pure function of its view: the links that it believes dead.

Traffic takes the shortest paths through switches; hosts forward nothing. A rail address is
reached over its own NIC while that works, and otherwise over the host's next NIC that does.
Nodes that hold the same view agree on that NIC, so their tables have no loop.

Where a view leaves no path, the healthy route stays: nothing better is known, and the belief
may be wrong.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from testbed.errors import InputError
from testbed.fabric.addresses import Addresses, Block, Prefix, dotted
from testbed.fabric.graph import Fabric, Link, Port

Dead = frozenset[Link]
Hops = tuple[Port, ...]


class Route(NamedTuple):
    hops: Hops
    """The ports that share the traffic equally."""
    source: int | None
    """On a host, the address that a socket gets if it binds none."""


Table = dict[Prefix, Route]


class Router:
    def __init__(self, fabric: Fabric) -> None:
        self.fabric = fabric
        self.addresses = Addresses(fabric)
        self._trunks = {
            node: [port for port in ports if not fabric.is_access(port.link)]
            for node, ports in fabric.ports.items()
        }
        self._distances = lru_cache(maxsize=4096)(self._search)
        self._healthy: dict[str, Table] = {}

    def table(self, node: str, dead: Dead = frozenset()) -> Table:
        if node not in self._healthy:
            self._healthy[node] = dict(self._routes(node, frozenset()))
        healthy = self._healthy[node]
        return healthy | dict(self._routes(node, dead)) if dead else healthy

    def spread(self, node: str, address: int) -> dict[Port, float]:
        """The share of healthy traffic from `node` to `address` that leaves by each port."""
        route = lookup(self.table(node), address)
        if route is None:
            raise InputError(f"no path leads from {node} to {dotted(address)}")
        shares = defaultdict(float, dict.fromkeys(route.hops, 1 / len(route.hops)))
        for port in route.hops:
            if not self.fabric.is_host(port.neighbour):
                for onward, share in self.spread(port.neighbour, address).items():
                    shares[onward] += share / len(route.hops)
        return shares

    def _routes(self, node: str, dead: Dead) -> Iterator[tuple[Prefix, Route]]:
        fabric = self.fabric
        dead_trunks = frozenset(link for link in dead if not fabric.is_access(link))
        maimed = {end.node for link in dead - dead_trunks for end in link.ends}
        is_host = fabric.is_host(node)
        exits = fabric.ports[node] if is_host else self._trunks[node]
        exits = [port for port in exits if port.link not in dead]

        def towards(leaves: Iterable[str], rail: int | None) -> Hops:
            distance = self._distances(frozenset(leaves), dead_trunks)
            usable = [port for port in exits if port.neighbour in distance]
            least = min((distance[port.neighbour] for port in usable), default=0)
            hops = tuple(port for port in usable if distance[port.neighbour] == least)
            if is_host and rail is not None:
                return tuple(self._by_preference(node, hops, rail)[:1])
            return hops

        def to_host(host: str, rail: int | None) -> Hops:
            nics = [port for port in fabric.ports[host] if port.link not in dead]
            choices = (
                [nics] if rail is None else [[n] for n in self._by_preference(host, nics, rail)]
            )
            for choice in choices:
                attached = tuple(fabric.peer(nic) for nic in choice if nic.neighbour == node)
                if hops := attached or towards((nic.neighbour for nic in choice), rail):
                    return hops
            return ()

        for block in self.addresses.blocks:
            source = self._source(node, block)
            shared = () if node in block.leaves else towards(block.leaves, block.rail)
            if shared:
                yield block.prefix, Route(shared, source)
            for host, address in block.members.items():
                if host != node and (host in maimed or not shared):
                    hops = to_host(host, block.rail)
                    if hops and hops != shared:
                        yield Prefix(address), Route(hops, source)

    def _by_preference(self, host: str, nics: Iterable[Port], rail: int) -> list[Port]:
        """`rail`'s own NIC first, then the ones after it, wrapping round."""
        return sorted(nics, key=lambda nic: (nic.number - rail) % len(self.fabric.ports[host]))

    def _source(self, node: str, block: Block) -> int | None:
        if not self.fabric.is_host(node):
            return None
        on_rail = block.rail is not None and block.rail < len(self.fabric.ports[node])
        return self.addresses.of(node, block.rail if on_rail else None)

    def _search(self, leaves: frozenset[str], dead: Dead) -> dict[str, int]:
        """Hops from each switch to the nearest of `leaves`, breadth first."""
        distance = dict.fromkeys(leaves, 0)
        frontier = list(leaves)
        for switch in frontier:
            for port in self._trunks[switch]:
                if port.link not in dead and port.neighbour not in distance:
                    distance[port.neighbour] = distance[switch] + 1
                    frontier.append(port.neighbour)
        return distance


def lookup(table: Table, address: int) -> Route | None:
    """The longest match, as the kernel would find it."""
    for length in range(32, 15, -1):
        if route := table.get(Prefix(address >> (32 - length) << (32 - length), length)):
            return route
    return None
