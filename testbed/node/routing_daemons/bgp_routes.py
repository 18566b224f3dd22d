"""Under `owns_routes`, withdraws the lab's routes from a node and journals those of BGP."""

import socket
from contextlib import suppress

from testbed.fabric.addresses import Prefix
from testbed.fabric.routes import Route, Router, Table, lookup
from testbed.linux import codec
from testbed.linux.fib import Fib, read_routes
from testbed.linux.netlink import Netlink
from testbed.node.route_log import RouteLog
from testbed.runtime.site import Site

_ROUTE_EVENTS = 0x40
_MAX_EVENTS = 1024  # in one read


class BgpRoutes:
    def __init__(
        self, site: Site, router: Router, node: str, fib: Fib, route_log: RouteLog
    ) -> None:
        codec.preload()  # or the first route change would stall every agent during the import
        fib.install({})
        self._route_log = route_log
        self._ports = {site.ifindex[port.id]: port for port in site.fabric.ports[node]}
        self._table: Table = {}
        with site.namespaces[node].entered():
            site.transport.apply_to_namespace()
            self.events, self._netlink = Netlink(_ROUTE_EVENTS), Netlink()
        self._wanted = {
            address
            for block in router.addresses.blocks
            for host, address in block.members.items()
            if host != node and lookup(router.table(node), address)
        }

    @property
    def complete(self) -> bool:
        """Whether BGP has a route to every address that the lab's own routes reached."""
        return all(Prefix(address) in self._table for address in self._wanted)

    def refresh(self) -> bool:
        """Read the whole table again, so lost events do no harm. Returns whether it changed."""
        with suppress(OSError):
            for _ in range(_MAX_EVENTS):
                self.events.socket.recv(1, socket.MSG_DONTWAIT)
        old = self._table
        self._table = new = {
            prefix: Route(tuple(self._ports[index] for index in indexes), source=None)
            for prefix, indexes in read_routes(self._netlink).items()
        }
        if changed := [prefix for prefix in old | new if old.get(prefix) != new.get(prefix)]:
            self._route_log.record(None, new, changed)
        return bool(changed)
