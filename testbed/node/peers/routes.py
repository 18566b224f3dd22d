"""A node whose routes BGP owns: the lab hands them over, and from then on only watches."""

import socket
from contextlib import suppress
from pathlib import Path

from testbed.errors import MachineError
from testbed.fabric.addresses import Prefix
from testbed.fabric.routes import Route, Router, Table, lookup
from testbed.linux import codec
from testbed.linux.fib import Fib, Tcp, read_routes
from testbed.linux.netlink import Netlink
from testbed.node.route_log import RouteLog
from testbed.runtime.site import Site

_ROUTE_EVENTS = 0x40
_MOST_EVENTS = 1024  # at one reading


class ForeignRoutes:
    def __init__(self, site: Site, router: Router, node: str, fib: Fib, logbook: RouteLog) -> None:
        codec.preload()  # or the first route change would stall every agent during the import
        fib.install({})
        self._logbook = logbook
        self._ports = {site.ifindex[port.id]: port for port in site.fabric.ports[node]}
        self._table: Table = {}
        with site.namespaces[node].entered():
            _set_tcp(site.tcp)
            self.events, self._netlink = Netlink(_ROUTE_EVENTS), Netlink()
        self._wanted = {
            address
            for block in router.addresses.blocks
            for host, address in block.members.items()
            if host != node and lookup(router.table(node), address)
        }

    @property
    def complete(self) -> bool:
        """Whether it has a route to every address that the lab's own routes reached."""
        return all(Prefix(address) in self._table for address in self._wanted)

    def catch_up(self) -> bool:
        """Whether the routes have changed. They are read afresh, so lost events do no harm."""
        with suppress(OSError):
            for _ in range(_MOST_EVENTS):
                self.events.socket.recv(1, socket.MSG_DONTWAIT)
        old = self._table
        self._table = new = {
            prefix: Route(tuple(self._ports[index] for index in indexes), source=None)
            for prefix, indexes in read_routes(self._netlink).items()
        }
        if changed := [prefix for prefix in old | new if old.get(prefix) != new.get(prefix)]:
            self._logbook.note(None, new, changed)
        return bool(changed)


def _set_tcp(tcp: Tcp) -> None:
    """BGP's routes carry no TCP settings, so the present namespace takes them as its own."""
    for name, value, default in (
        ("tcp_rto_min_us", tcp.rto_min_ns // 1000, Tcp.rto_min_ns // 1000),
        ("tcp_congestion_control", tcp.congestion_control, Tcp.congestion_control),
    ):
        try:
            if value != default:
                Path("/proc/sys/net/ipv4", name).write_text(str(value))
        except OSError as error:
            raise MachineError(
                f"with owns_routes, this kernel cannot set {name} ({error.strerror}); "
                "use rto_min: 200ms and congestion_control: reno"
            ) from None
