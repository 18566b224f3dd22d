"""A node of a lab in which routing daemons own the routes. No view is flooded there."""

import time
from collections.abc import Callable

from testbed import journal
from testbed.detect.carrier import CarrierMachine
from testbed.detect.machine import RoutingDaemons
from testbed.fabric.graph import Link, Port
from testbed.fabric.routes import HEALTHY, Dead, Router, Table, lookup
from testbed.linux.fib import Change, Fib
from testbed.node.access_links import LocalAgent, routes_to_hosts
from testbed.node.agent import Agent
from testbed.node.kernel_routes import KernelRoutes
from testbed.node.node import Node, NodeSettings
from testbed.node.response import RESPONSES, Outcome, Response, Tell
from testbed.node.routing_daemons import frr
from testbed.node.routing_daemons.router_runtime import RouterRuntime
from testbed.node.routing_daemons.runtime import launcher_for
from testbed.node.routing_daemons.sessions import Sessions
from testbed.node.runtime import Runtime
from testbed.node.user import UserRuntime
from testbed.runtime.site import Site


class RoutedNode(Node):
    def __init__(
        self,
        name: str,
        site: Site,
        router: Router,
        settings: NodeSettings,
        writer: journal.Writer,
        daemons: RoutingDaemons,
    ) -> None:
        self._daemons, self._router = daemons, router
        self._routers = set(daemons.configs.by_node if daemons.configs else site.fabric.nodes)
        self._held: set[Port] = set()
        self._usual: Table | None = None
        """The node's routes when the fabric had settled."""
        super().__init__(name, site, router, settings, writer)
        self.routes = KernelRoutes(site, router.addresses, name, self.route_log)

    @property
    def watched(self) -> dict[int, Callable[[], None]]:
        return super().watched | {self.routes.events.socket.fileno(): self._on_route_events}

    def restart(self) -> None:
        self._held.clear()
        super().restart()

    def on_settled(self) -> None:
        self._usual = self.routes.table

    def on_verdict(self, port: Port, up: bool, t_ns: int | None = None) -> None:
        """A policy's hold begins as the link goes down, since routes come back with the session."""
        if self._policy_filter and not up:
            self._hold(port, True)
        super().on_verdict(port, up, t_ns)

    def _pass_verdict(self, port: Port, up: bool, t_ns: int | None = None) -> None:
        if up:
            self._hold(port, False)
        super()._pass_verdict(port, up, t_ns)

    def _hold(self, port: Port, held: bool) -> None:
        if isinstance(self.runtime, RouterRuntime) and held != (port in self._held):
            self._held ^= {port}
            self.runtime.hold(port, held)

    def _agent(self, router: Router, response: str, fib: Fib, tell: Tell) -> Agent:
        name, fabric, self._tell = self._name, self._fabric, tell
        if name in self._routers:
            around = dict.fromkeys(port.neighbour for port in fabric.ports[name])
            hosts = [it for it in around if fabric.is_host(it) and it not in self._routers]
            respond = Response(
                lambda dead, _: Outcome(fib.install(routes_to_hosts(router, name, hosts, dead)))
            )
            respond.converge(HEALTHY, HEALTHY)
        else:
            respond = RESPONSES[response](name, router, fib, tell)
        wiring = respond, self.ports.send, self._journal.write, time.monotonic_ns
        tells = fabric.is_host(name) and name not in self._routers
        return LocalAgent(name, fabric, *wiring, tells_its_leaves=tells)

    def _runtime(self, site: Site, router: Router, seed: int) -> Runtime:
        name, configs = self._name, self._daemons.configs
        if name not in self._routers:
            ports = self._fabric.ports[name]
            return UserRuntime(ports, CarrierMachine, None, seed, self.ports.send, self)
        if self._fabric.is_host(name):
            with site.namespaces[name].entered():
                site.transport.apply_to_namespace()
        config = configs.by_node[name] if configs else frr.integrated(self._daemons, router, name)
        sessions = Sessions(site, name, self._routers, configs.peers if configs else {})
        return RouterRuntime(site, launcher_for(site, name, self._daemons), config, sessions, self)

    def _log_routes(self, arrivals: Port | None, change: Change) -> None:
        pass  # they are read back from the kernel, with the daemons'

    def _on_route_events(self) -> None:
        is_host = self._name in self._routers and self._fabric.is_host(self._name)
        if self.routes.refresh() and is_host and self._usual is not None:
            self._tell(self._links_routed_round(self._usual))

    def _links_routed_round(self, usual: Table) -> Dead:
        """What a host can tell from its own routes: its NICs that they no longer use, and other
        hosts' NICs to whose addresses they no longer lead by the same rail."""
        fabric, now = self._fabric, self.routes.table
        ports_before, ports_now = ({p for it in t.values() for p in it.hops} for t in (usual, now))
        dead: set[Link] = {port.link for port in ports_before - ports_now}
        for host in () if fabric.is_mesh else fabric.hosts:
            for port in fabric.ports[host]:
                address = self._router.addresses.of(host, port.number)
                before, after = (_hops(table, address) for table in (usual, now))
                if before & ports_now and before.isdisjoint(after):
                    dead.add(port.link)
        return frozenset(dead)


def _hops(table: Table, address: int) -> set[Port]:
    route = lookup(table, address)
    return set(route.hops if route else ())
