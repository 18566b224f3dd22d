"""A node whose routes BGP owns: the lab hands them over, and from then on only watches."""

import socket
from contextlib import suppress
from pathlib import Path

from testbed.errors import MachineError
from testbed.fabric.routes import Router, lookup
from testbed.lab.kernel.fib import Fib, Tcp
from testbed.lab.kernel.netlink import DUMP, Netlink, attributes, request
from testbed.lab.site import Site

_ROUTE_EVENTS = 0x40
_MOST_EVENTS = 1024  # at one reading
_GET_ROUTE, _ROUTE_HEADER, _DESTINATION = 26, 12, 1


class ForeignRoutes:
    def __init__(self, site: Site, router: Router, node: str, fib: Fib) -> None:
        fib.install({})
        with site.namespaces[node].entered():
            _set_tcp(site.tcp)
            self.events, self._netlink = Netlink(_ROUTE_EVENTS), Netlink()
        self._wanted = {
            address
            for block in router.addresses.blocks
            for address in block.members.values()
            if lookup(router.table(node), address)
        }

    @property
    def complete(self) -> bool:
        """Whether it has a route to every address that the lab's own routes reached."""
        query = request(_GET_ROUTE, DUMP, bytes([socket.AF_INET]).ljust(_ROUTE_HEADER, b"\0"))
        routes = (attributes(reply.body, _ROUTE_HEADER) for reply in self._netlink.execute([query]))
        return self._wanted <= {int.from_bytes(route.get(_DESTINATION, b"")) for route in routes}

    def drain(self) -> None:
        """Only that the routes changed matters, so it does no harm if events were lost."""
        with suppress(OSError):
            for _ in range(_MOST_EVENTS):
                self.events.socket.recv(1, socket.MSG_DONTWAIT)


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
