"""What a node does about the links that it believes dead. A response sees only the view.

`testbed.spec.responses` declares the responses, and this module carries them out.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from testbed.fabric.graph import Port
from testbed.fabric.routes import Dead, Router, Table
from testbed.fabric.uturns import UTurns

Tell = Callable[[Dead], None]
"""Gives a host's ranks its view."""


class RouteTable(Protocol):
    """A node's routes: in the kernel, or in the simulator. `testbed.linux.fib` says more."""

    def install(self, table: Table) -> bool: ...

    def prepare(self, table: Table) -> Any:
        """A change for `apply`, with the table as its `new`."""

    def apply(self, change: Any) -> bool: ...

    def add_ingress_table(self, port: Port) -> "RouteTable": ...


class Response(NamedTuple):
    converge: Callable[[Dead], bool]
    """Install the routes for a new view. Returns whether any changed, once the kernel has them."""
    local_repair: Callable[[Dead], bool] = lambda dead: False
    """The same, but called as soon as one of the node's own links dies, before it floods."""


def do_nothing(node: str, router: Router, fib: RouteTable, tell: Tell) -> Response:
    return Response(lambda dead: False)


def reroute(node: str, router: Router, fib: RouteTable, tell: Tell) -> Response:
    """Move traffic to another spine or another NIC, and back again, under a running job."""
    return Response(lambda dead: fib.install(router.table(node, dead)))


def detour(node: str, router: Router, fib: RouteTable, tell: Tell) -> Response:
    """Like `reroute`, but a link's two ends first repair it locally, with precomputed routes."""
    single_failures = [frozenset([port.link]) for port in router.fabric.ports[node]]
    prepared = {dead: fib.prepare(router.table(node, dead)) for dead in single_failures}
    u_turns = UTurns(router, node)
    arrivals = {port: fib.add_ingress_table(port) for port in u_turns.ports}

    def repair(dead: Dead) -> bool:
        return fib.apply(prepared.get(dead) or fib.prepare(router.table(node, dead)))

    def converge(dead: Dead) -> bool:
        table = prepared[dead].new if dead in prepared else router.table(node, dead)
        changed = fib.install(table)
        for port, routes in u_turns.routes_while_dead(dead, table).items():
            changed |= arrivals[port].install(routes)
        return changed

    converge(frozenset())
    return Response(converge, repair)


def failover(node: str, router: Router, fib: RouteTable, tell: Tell) -> Response:
    """Like `reroute`, and a host then tells its ranks, which spread the load over the rails."""
    rerouting = reroute(node, router, fib, tell)
    if not router.fabric.is_host(node):
        return rerouting

    def converge(dead: Dead) -> bool:
        changed = rerouting.converge(dead)
        tell(dead)
        return changed

    return Response(converge)


RESPONSES: dict[str, Callable[[str, Router, RouteTable, Tell], Response]] = {
    "none": do_nothing,
    "reroute": reroute,
    "detour": detour,
    "nccl-failover": reroute,  # the rest is the job's own work
    "failover": failover,
}
