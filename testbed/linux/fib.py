"""One node's routes in the kernel, kept equal to a table."""

import errno
import socket
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from struct import Struct

from testbed.errors import MachineError
from testbed.fabric.addresses import DISCARD_GATEWAY, Prefix, link_address
from testbed.fabric.graph import Port
from testbed.fabric.names import HOST_DEVICE
from testbed.fabric.routes import Route, Table
from testbed.linux import port_settings, port_state
from testbed.linux.netlink import (
    CREATE,
    DUMP,
    REPLACE,
    Netlink,
    attribute,
    attributes,
    request,
    u32,
)

_ROUTE = Struct("BBBBBBBBI")  # family, lengths of dst and src, tos, table, protocol, scope, type
_HOP = Struct("HBBi")  # length, flags, weight less one, interface
_NEW, _DELETE, _GET, _NEW_RULE = 24, 25, 26, 32
_MAIN_TABLE, _STATIC, _UNICAST = 254, 4, 1
_ANY_TYPE, _BLACKHOLE, _ON_LINK = 0, 6, 4
_LOCAL_TABLE, _HOST_SCOPE, _LOCAL, _LOOPBACK = 255, 254, 2, 1
_DST, _SRC, _IIF, _OIF, _PREFSRC, _GATEWAY, _METRICS, _MULTIPATH = 1, 2, 3, 4, 7, 5, 8, 9
_TABLE, _IP_PROTO, _SPORT, _DPORT = 15, 27, 28, 29
_RULE_IIFNAME, _RULE_PRIORITY, _TO_TABLE = 3, 6, 1
_FIRST_PORT_TABLE, _BEFORE_MAIN = 1000, 1000
# What the kernel says of a route that has vanished, or whose port is down, unaddressed or deleted.
_PORT_ERRORS = (errno.ESRCH, errno.ENETDOWN, errno.ENETUNREACH, errno.ENODEV)


@dataclass(frozen=True)
class Flow:
    source: int
    destination: int
    source_port: int
    destination_port: int


@dataclass(frozen=True)
class Change:
    """The requests that turn one table into another, ready to send."""

    old: Table
    new: Table
    prefixes: list[Prefix]
    """The ones whose routes differ."""
    requests: list[bytes]


OnChange = Callable[[Port | None, Change], None]
"""Told of each change that the kernel has taken, and of the port whose table it is in, if any."""


class Fib:
    def __init__(
        self,
        netlink: Netlink,
        ifindex: Mapping[int, int],
        metrics: bytes,
        installed: Table,
        on_change: OnChange = lambda port, change: None,
        arrivals: Port | None = None,
    ) -> None:
        """`ifindex` is by port id; `installed` is what the kernel holds now.

        `metrics` are the RTAX_* attributes for each route that has a source address: a host's.
        """
        self._netlink = netlink
        self._ifindex = ifindex
        self._metrics = metrics
        self._installed = installed
        self._on_change, self._arrivals = on_change, arrivals
        self._others: list[Fib] = []
        self._table = attribute(_TABLE, u32(_table_number(arrivals)))
        self._metrics_attribute = attribute(_METRICS, metrics)

    def install(self, table: Table) -> bool:
        """Whether anything had to change."""
        return self.apply(self.prepare(table))

    def prepare(self, table: Table) -> Change:
        return self._between(self._installed, table)

    def _between(self, old: Table, table: Table) -> Change:
        """New routes go in before old ones come out."""
        altered = [prefix for prefix, route in table.items() if old.get(prefix) != route]
        gone = old.keys() - table.keys()
        requests = [request(_NEW, CREATE | REPLACE, self._route(p, table[p])) for p in altered]
        requests += [request(_DELETE, 0, self._key(prefix, _ANY_TYPE)) for prefix in gone]
        return Change(old, table, [*altered, *gone], requests)

    def apply(self, change: Change) -> bool:
        """A change that was prepared against another table is prepared afresh."""
        if change.old is not self._installed:
            change = self.prepare(change.new)
        self._installed = change.new
        try:
            self._netlink.execute(change.requests)
        except OSError as error:
            if error.errno not in (*_PORT_ERRORS, errno.EINVAL):  # the last if its source is gone
                raise
            both = change.old | change.new
            self._lay_what_can_be({p: both[p] for p in change.prefixes})
        if change.requests:
            self._on_change(self._arrivals, change)
        return bool(change.requests)

    def restore(self, ports: Collection[Port]) -> None:
        """Lay the routes through these ports again, since the kernel deletes a downed port's.

        Discard routes are laid too, since a host loses them with their source address.
        """
        routes = self._installed.items()
        self._lay_what_can_be(
            {p: r for p, r in routes if not r.hops or any(hop in ports for hop in r.hops)}
        )
        for other in self._others:
            other.restore(ports)

    def _lay_what_can_be(self, routes: Table) -> None:
        """Install those of `routes` that are wanted, less unusable next hops. Delete the rest."""
        ports, held = (
            {h for r in routes.values() for h in r.hops},
            port_settings.addresses(self._netlink),
        )
        usable = {
            port
            for port in ports
            if (self._ifindex[port.id], link_address(port.id), 31) in held
            and port_state.link_flags(self._netlink, self._ifindex[port.id]) & port_state.UP
        }
        for prefix, route in routes.items():
            hops = tuple(hop for hop in route.hops if hop in usable)
            try:
                if prefix in self._installed and (hops or not route.hops):
                    self._lay_if_sourced(prefix, route._replace(hops=hops))
                else:
                    self._netlink.execute(self._between({prefix: route}, {}).requests)
            except OSError as error:
                if error.errno not in _PORT_ERRORS:
                    raise

    def _lay_if_sourced(self, prefix: Prefix, route: Route) -> None:
        """The kernel refuses a route whose source address has been removed from the node.

        The address can go or come back at any moment, so it is looked for after the refusal.
        """
        requests = self._between({}, {prefix: route}).requests
        try:
            self._netlink.execute(requests)
        except OSError as error:
            if error.errno != errno.EINVAL or route.source is None:
                raise
            if any(
                address == route.source for _, address, _ in port_settings.addresses(self._netlink)
            ):
                self._netlink.execute(requests)

    def for_arrivals(self, port: Port) -> "Fib":
        """A new, empty table, which is tried before this one for what comes in by `port`."""
        name = port_state.link_name(self._netlink, self._ifindex[port.id])
        rule = (
            _ROUTE.pack(socket.AF_INET, 0, 0, 0, 0, 0, 0, _TO_TABLE, 0)  # a rule's has this shape
            + attribute(_RULE_IIFNAME, name)
            + attribute(_RULE_PRIORITY, u32(_BEFORE_MAIN))
            + attribute(_TABLE, u32(_table_number(port)))
        )
        try:
            self._netlink.execute([request(_NEW_RULE, CREATE, rule)])
        except OSError as error:
            need = "policy routing (CONFIG_IP_MULTIPLE_TABLES)"
            raise MachineError(f"a table for each port needs {need}: {error}") from None
        self._others.append(
            Fib(self._netlink, self._ifindex, self._metrics, {}, self._on_change, port)
        )
        return self._others[-1]

    def _key(self, prefix: Prefix, kind: int) -> bytes:
        header = _ROUTE.pack(socket.AF_INET, prefix.length, 0, 0, 0, _STATIC, 0, kind, 0)
        return header + self._table + attribute(_DST, prefix.address.to_bytes(4))

    def _route(self, prefix: Prefix, route: Route) -> bytes:
        if not route.hops and route.source is None:
            return self._key(prefix, _BLACKHOLE)
        return self._key(prefix, _UNICAST) + self._forwarding(route)

    def _forwarding(self, route: Route) -> bytes:
        hops = attribute(_MULTIPATH, b"".join(map(self._hop, route.hops)) or self._discard_hop())
        if route.source is None:
            return hops
        return hops + attribute(_PREFSRC, route.source.to_bytes(4)) + self._metrics_attribute

    def _hop(self, port: Port) -> bytes:
        gateway = attribute(_GATEWAY, link_address(port.id ^ 1).to_bytes(4))
        return _HOP.pack(_HOP.size + len(gateway), 0, 0, self._ifindex[port.id]) + gateway

    def _discard_hop(self) -> bytes:
        """A host's way to drop packets. Under a blackhole route, `connect` would fail at once."""
        gateway = attribute(_GATEWAY, DISCARD_GATEWAY.to_bytes(4))
        index = port_state.link_index(self._netlink, HOST_DEVICE)
        return _HOP.pack(_HOP.size + len(gateway), _ON_LINK, 0, index) + gateway


def take_delivery(netlink: Netlink, addresses: Iterable[int]) -> None:
    """Have a node accept packets for these addresses, without giving them to any device."""
    header = _ROUTE.pack(socket.AF_INET, 32, 0, 0, _LOCAL_TABLE, _STATIC, _HOST_SCOPE, _LOCAL, 0)
    routes = (attribute(_DST, a.to_bytes(4)) + attribute(_OIF, u32(_LOOPBACK)) for a in addresses)
    netlink.execute([request(_NEW, CREATE, header + route) for route in routes])


def read_routes(netlink: Netlink) -> dict[Prefix, list[int]]:
    """The main table as the kernel has it, whoever wrote it: the interfaces for each prefix."""
    routes = {}
    query = _ROUTE.pack(socket.AF_INET, 0, 0, 0, 0, 0, 0, 0, 0)
    for reply in netlink.execute([request(_GET, DUMP, query)]):
        _, length, _, _, table, *_ = _ROUTE.unpack_from(reply.body)
        found = attributes(reply.body, _ROUTE.size)
        indexes = [int.from_bytes(found[_OIF], sys.byteorder)] if _OIF in found else []
        hops = found.get(_MULTIPATH, b"")
        while hops:
            size, _, _, index = _HOP.unpack_from(hops)
            indexes.append(index)
            hops = hops[size:]
        if table == _MAIN_TABLE and found.keys() & {_GATEWAY, _MULTIPATH}:
            routes[Prefix(int.from_bytes(found.get(_DST, b"")), length)] = indexes
    return routes


def udp_exit(netlink: Netlink, flow: Flow, arrived_on: int | None) -> int:
    """The interface by which the kernel would send this flow on, its ECMP hash included."""
    body = (
        _ROUTE.pack(socket.AF_INET, 32, 32, 0, 0, 0, 0, 0, 0)
        + attribute(_DST, flow.destination.to_bytes(4))
        + attribute(_SRC, flow.source.to_bytes(4))
        + attribute(_IP_PROTO, bytes([socket.IPPROTO_UDP]))
        + attribute(_SPORT, flow.source_port.to_bytes(2))
        + attribute(_DPORT, flow.destination_port.to_bytes(2))
        + (attribute(_IIF, u32(arrived_on)) if arrived_on else b"")
    )
    (reply,) = netlink.execute([request(_GET, 0, body)])
    return int.from_bytes(attributes(reply.body, _ROUTE.size)[_OIF], sys.byteorder)


def _table_number(arrivals: Port | None) -> int:
    return _FIRST_PORT_TABLE + arrivals.number if arrivals else _MAIN_TABLE
