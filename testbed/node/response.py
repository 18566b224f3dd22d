"""What a node does about the links that it believes dead. A response sees only the view.

`testbed.spec.responses` declares the responses, and this module carries them out.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from testbed.fabric.graph import Port
from testbed.fabric.routes import HEALTHY, Dead, Router, Table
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


class Outcome(NamedTuple):
    changed: bool
    """Whether any route changed."""
    keeps_last_path: bool = False
    """Whether traffic that has no other path was left to a doubted link."""


class Response(NamedTuple):
    """Both functions take the links believed dead, and those of them that are only doubted."""

    converge: Callable[[Dead, Dead], Outcome]
    """Install the routes for a new view. It returns once the kernel has them."""
    local_repair: Callable[[Dead, Dead], bool] = lambda dead, doubted: False
    """Called as soon as one of the node's own links dies, before it floods. Returns whether any
    route changed."""


def do_nothing(node: str, router: Router, fib: RouteTable, tell: Tell) -> Response:
    return Response(lambda dead, doubted: Outcome(changed=False))


def reroute(node: str, router: Router, fib: RouteTable, tell: Tell) -> Response:
    """Move traffic to another spine or another NIC, and back again, under a running job."""

    def converge(dead: Dead, doubted: Dead) -> Outcome:
        table, keeps_last_path = router.routing(node, dead, doubted)
        return Outcome(fib.install(table), keeps_last_path)

    return Response(converge)


def detour(node: str, router: Router, fib: RouteTable, tell: Tell) -> Response:
    """Like `reroute`, but a link's two ends first repair it locally, with precomputed routes."""
    prepared: dict[tuple[Dead, Dead], Any] = {}
    for dead in (frozenset([port.link]) for port in router.fabric.ports[node]):
        table, keeps_last_path = router.routing(node, dead, dead)
        prepared[dead, dead] = prepared[dead, HEALTHY] = fib.prepare(table)
        if keeps_last_path:
            prepared[dead, HEALTHY] = fib.prepare(router.table(node, dead))
    u_turns = UTurns(router, node)
    arrivals = {port: fib.add_ingress_table(port) for port in u_turns.ports}

    def repair(dead: Dead, doubted: Dead) -> bool:
        change = prepared.get((dead, doubted))
        return fib.apply(change or fib.prepare(router.routing(node, dead, doubted).table))

    def converge(dead: Dead, doubted: Dead) -> Outcome:
        table, keeps_last_path = router.routing(node, dead, doubted)
        changed = fib.install(table)
        for port, routes in u_turns.routes_while_dead(dead, table).items():
            changed |= arrivals[port].install(routes)
        return Outcome(changed, keeps_last_path)

    converge(HEALTHY, HEALTHY)
    return Response(converge, repair)


def failover(node: str, router: Router, fib: RouteTable, tell: Tell) -> Response:
    """Like `reroute`, and a host then tells its ranks, which spread the load over the rails."""
    rerouting = reroute(node, router, fib, tell)
    if not router.fabric.is_host(node):
        return rerouting

    def converge(dead: Dead, doubted: Dead) -> Outcome:
        outcome = rerouting.converge(dead, doubted)
        tell(dead)
        return outcome

    return Response(converge)


RESPONSES: dict[str, Callable[[str, Router, RouteTable, Tell], Response]] = {
    "none": do_nothing,
    "reroute": reroute,
    "detour": detour,
    "nccl-failover": reroute,  # the rest is the job's own work
    "failover": failover,
}
