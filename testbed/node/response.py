"""What a node does about the links that it believes dead. It sees its view and nothing else."""

from collections.abc import Callable
from typing import NamedTuple

from testbed.fabric.routes import Dead, Router
from testbed.fabric.uturns import UTurns
from testbed.linux.fib import Fib
from testbed.runtime.host_view import HostView


class Response(NamedTuple):
    act: Callable[[Dead], bool]
    """Act on a new view. True once the kernel has acknowledged a change; False if none."""
    first_aid: Callable[[Dead], bool] = lambda dead: False
    """The same, for what cannot wait: as one of the node's own links dies, before it floods."""


def do_nothing(node: str, router: Router, fib: Fib) -> Response:
    return Response(lambda dead: False)


def reroute(node: str, router: Router, fib: Fib) -> Response:
    """Move traffic to another spine or another NIC, and back again, under a running job."""
    return Response(lambda dead: fib.install(router.table(node, dead)))


def detour(node: str, router: Router, fib: Fib) -> Response:
    """Like `reroute`, but a link's two ends repair it alone, with routes made beforehand."""
    cuts = [frozenset([port.link]) for port in router.fabric.ports[node]]
    prepared = {dead: fib.prepare(router.table(node, dead)) for dead in cuts}
    turns = UTurns(router, node)
    arrivals = {port: fib.add_ingress_table(port) for port in turns.ports}

    def repair(dead: Dead) -> bool:
        return fib.apply(prepared.get(dead) or fib.prepare(router.table(node, dead)))

    def converge(dead: Dead) -> bool:
        table = prepared[dead].new if dead in prepared else router.table(node, dead)
        changed = fib.install(table)
        for port, routes in turns.under(dead, table).items():
            changed |= arrivals[port].install(routes)
        return changed

    converge(frozenset())
    return Response(converge, repair)


def failover(node: str, router: Router, fib: Fib) -> Response:
    """`reroute` rescues what is in flight. A host then tells its ranks, which spread the load."""
    rescue = reroute(node, router, fib)
    if not router.fabric.is_host(node):
        return rescue
    bulletin = HostView(router.fabric, node)

    def act(dead: Dead) -> bool:
        changed = rescue.act(dead)
        bulletin.post(dead)
        return changed

    return Response(act)


RESPONSES: dict[str, Callable[[str, Router, Fib], Response]] = {
    "none": do_nothing,
    "reroute": reroute,
    "detour": detour,
    "failover": failover,
}
