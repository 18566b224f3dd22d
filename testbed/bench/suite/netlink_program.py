"""The program that times the `netlink` case inside a lab, in namespaces that end with the lab.

The two clients take turns, each in new namespaces, and a time includes the kernel's own work.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from statistics import median

from testbed.bench.lab.observer import wait_for_namespace_cleanup
from testbed.bench.suite.netlink_clients import MIDDLE, Client, HandPacked, Pyroute2
from testbed.dataplane import ip_stack
from testbed.errors import MachineError
from testbed.fabric.graph import Fabric, Port
from testbed.fabric.routes import Route, Router, Table
from testbed.linux.namespaces import Namespace
from testbed.runtime.program import Program

_CLIENTS = (HandPacked, Pyroute2)


@contextmanager
def empty_namespaces(fabric: Fabric) -> Iterator[dict[str, Namespace]]:
    """A namespace for each node, and one for the middle."""
    namespaces = {name: Namespace.create(name) for name in (MIDDLE, *fabric.nodes)}
    try:
        for namespace in namespaces.values():
            with namespace.entered():
                ip_stack.disable_ipv6()
        yield namespaces
    finally:
        for namespace in namespaces.values():
            os.close(namespace.net_fd)
            os.close(namespace.uts_fd)


def routing_tables(fabric: Fabric) -> dict[str, Table]:
    """Each node's healthy routes, without the source addresses, which the clients do not add."""
    router = Router(fabric)
    return {
        node: {p: Route(r.hops, None) for p, r in router.table(node).items() if r.hops}
        for node in fabric.nodes
    }


def _time_tasks(client: Client, fabric: Fabric, changes: int) -> Iterator[tuple[str, float]]:
    """Each task's name and time, once for the build and `changes` times for the others."""
    tables = routing_tables(fabric)
    yield f"building {len(fabric.links)} links", _time_ms(partial(client.build, tables))
    leaf = fabric.ports[fabric.hosts[0]][0].neighbour
    uplink = next(port for port in fabric.ports[leaf] if not fabric.is_host(port.neighbour))
    healthy, avoiding = tables[leaf], _without(uplink, tables[leaf])
    routes = sum(healthy[prefix] != route for prefix, route in avoiding.items())
    for _ in range(changes):
        yield "cutting a link's carrier", _time_ms(partial(client.set_carrier, uplink, False))
        yield "reading carrier back", _time_ms(partial(client.has_carrier, uplink))
        if client.has_carrier(uplink):
            raise MachineError(f"{uplink.link.name} kept its carrier")
        reroute = partial(client.reroute, leaf, healthy, avoiding)
        yield f"replacing {routes} routes", _time_ms(reroute)
        client.set_carrier(uplink, True)
        client.reroute(leaf, avoiding, healthy)


def _without(port: Port, table: Table) -> Table:
    return {
        prefix: Route(tuple(hop for hop in route.hops if hop != port) or route.hops, None)
        for prefix, route in table.items()
    }


def _time_ms(task: Callable[[], object]) -> float:
    began_ns = time.perf_counter_ns()
    task()
    return (time.perf_counter_ns() - began_ns) / 1e6


def main() -> None:
    """Reports each task's two medians, the hand-packed one first."""
    program, own = Program.join(), Namespace.create("observer")
    fabric, builds, changes = program.settings
    times_ms: dict[str, dict[type[Client], list[float]]] = defaultdict(lambda: defaultdict(list))
    for kind in _CLIENTS * builds:
        wait_for_namespace_cleanup(own)  # or the last build's teardown would slow this one
        with empty_namespaces(fabric) as namespaces, closing(kind(fabric, namespaces)) as client:
            for task, time_ms in _time_tasks(client, fabric, changes):
                times_ms[task][kind].append(time_ms)
    program.ready(
        **{task: " ".join(str(median(ms[k])) for k in _CLIENTS) for task, ms in times_ms.items()}
    )
    with suppress(EOFError):
        program.control.recv()


if __name__ == "__main__":
    main()
