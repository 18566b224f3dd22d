"""A node's routing table as a pure function of its view: the links that it believes dead.

No route leaves by a link that is believed dead, even if the belief is wrong. Where a view leaves no
path, the table has a discard route. Merely leaving the prefix out would hand its traffic to the
aggregate that covers it. The one exception is a link that the node still only *doubts*: that stays
in use for traffic that has no other path.

`testbed.fabric.next_hops` has the rules for paths, and `testbed.fabric.node_routes` writes tables.
"""

from functools import cached_property

from testbed.fabric.addresses import Prefix
from testbed.fabric.graph import Fabric
from testbed.fabric.next_hops import HEALTHY, Dead, Hops, NextHops
from testbed.fabric.node_routes import Blocks, NodeRoutes, Route, Routing, Table

__all__ = ["HEALTHY", "Dead", "Hops", "Route", "Router", "Routing", "Table", "lookup"]


class Router(NextHops):
    def __init__(self, fabric: Fabric) -> None:
        super().__init__(fabric)
        self._nodes: dict[str, NodeRoutes] = {}

    def table(self, node: str, dead: Dead = HEALTHY) -> Table:
        """A node's routing table, given the links that it believes dead. Do not change it."""
        return self.routing(node, dead, HEALTHY).table

    def routing(self, node: str, dead: Dead, doubted: Dead) -> Routing:
        """The same, but what has no path is routed as if the `doubted` links were not dead."""
        routes = self._routes_of(node)
        routing = routes.under(dead, doubted)
        if not self.addresses.moved:
            return routing
        moved = {
            Prefix(self.addresses.of(host, rail)): route
            for host, rail in self.addresses.moved
            if host != node
            and (route := routes.route_to(routing.table, self._blocks.of[host, rail], host))
        }
        return routing._replace(table=routing.table | moved)

    def prepare(self, node: str) -> None:
        """Do now the work that a node's first reroute would otherwise wait for."""
        self._routes_of(node).prepare()

    def _routes_of(self, node: str) -> NodeRoutes:
        if node not in self._nodes:
            self._nodes[node] = NodeRoutes(self, self._blocks, node)
        return self._nodes[node]

    @cached_property
    def _blocks(self) -> Blocks:
        return Blocks(self)


def lookup(table: Table, address: int) -> Route | None:
    """The longest match, as the kernel would find it."""
    for length in range(32, -1, -1):
        if route := table.get(Prefix(address >> (32 - length) << (32 - length), length)):
            return route
    return None
