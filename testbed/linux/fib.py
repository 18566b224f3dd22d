"""One node's routes in the kernel (its FIB), kept equal to a routing table.

Changes are packed by hand, since they build a lab and since each later one is a timed reroute.
So is the reading of a table, which times a routing daemon's reroute.
"""

import errno
import socket
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from struct import Struct

from testbed.errors import MachineError
from testbed.fabric.addresses import DISCARD_GATEWAY, Prefix, dotted, link_address
from testbed.fabric.graph import Port
from testbed.fabric.names import HOST_DEVICE
from testbed.fabric.routes import Route, Table
from testbed.linux import codec, port_state
from testbed.linux.netlink import (
    CREATE,
    DUMP,
    REPLACE,
    Message,
    Netlink,
    Rtm,
    attribute,
    attributes,
    request,
    u32,
)

_ROUTE = Struct("BBBBBBBBI")  # family, lengths of dst and src, tos, table, protocol, scope, type
_HOP = Struct("HBBi")  # length, flags, weight minus one, ifindex
_MAIN_TABLE, _STATIC, _UNICAST = 254, 4, 1
_ANY_TYPE, _BLACKHOLE, _DEAD, _ON_LINK = 0, 6, 1, 4
_LOCAL_TABLE, _HOST_SCOPE, _LOCAL, _LOOPBACK = 255, 254, 2, 1
_DST, _OIF, _GATEWAY, _PRIORITY, _PREFSRC, _METRICS, _MULTIPATH, _TABLE = 1, 4, 5, 6, 7, 8, 9, 15
_RULE_IIFNAME, _RULE_PRIORITY, _TO_TABLE = 3, 6, 1
_FIRST_PORT_TABLE, _BEFORE_MAIN = 1000, 1000
# What the kernel says of a route that has vanished, or whose port is down, unaddressed or deleted.
_PORT_ERRORS = (errno.ESRCH, errno.ENETDOWN, errno.ENETUNREACH, errno.ENODEV)


@dataclass(frozen=True)
class Flow:
    """A UDP flow's addresses and ports."""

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
    """The prefixes whose routes differ between the two tables."""
    requests: list[bytes]


OnChange = Callable[[Port | None, Change], None]
"""Called after each change, with the port whose ingress table changed, or None for the main one."""


def ignore_change(port: Port | None, change: Change) -> None:
    pass


class Fib:
    """One routing table of a node: the main one, or that for packets from `ingress_port`."""

    def __init__(
        self,
        netlink: Netlink,
        ifindex: Mapping[int, int],
        metrics: bytes,
        installed: Table,
        on_change: OnChange = ignore_change,
        ingress_port: Port | None = None,
        readdressed: Collection[int] = (),
    ) -> None:
        """`ifindex` is by port id; `installed` is what the kernel already holds.

        `metrics` are the RTAX_* attributes for each route that has a source address: a host's.
        `readdressed` has the ids of the ports that lack the lab's /31. A route by one of them still
        names the lab's address for the peer, which has a permanent neighbour entry.
        """
        self._readdressed = readdressed
        self._netlink = netlink
        self._ifindex = ifindex
        self._metrics = metrics
        self._installed = installed
        self._on_change, self._ingress_port = on_change, ingress_port
        self._ingress_tables: list[Fib] = []
        self._table = attribute(_TABLE, u32(_table_number(ingress_port)))
        self._metrics_attribute = attribute(_METRICS, metrics)
        self._hop = cache(self._packed_hop)

    def install(self, table: Table) -> bool:
        """Make the kernel's routes equal to `table`. Returns whether anything had to change."""
        return table is not self._installed and self.apply(self.prepare(table))

    def prepare(self, table: Table) -> Change:
        """Pack a change in advance, so that applying it later takes only one `send`."""
        return self._diff(self._installed, table)

    def _diff(self, old: Table, table: Table) -> Change:
        """The change from one table to another. It adds routes before it deletes any."""
        altered = [prefix for prefix, route in table.items() if old.get(prefix) != route]
        gone = old.keys() - table.keys()
        requests = [
            request(Rtm.NEW_ROUTE, CREATE | REPLACE, self._route(p, table[p])) for p in altered
        ]
        requests += [request(Rtm.DELETE_ROUTE, 0, self._key(prefix, _ANY_TYPE)) for prefix in gone]
        return Change(old, table, [*altered, *gone], requests)

    def apply(self, change: Change) -> bool:
        """Send a change, first preparing it afresh if the routes have changed since it was made."""
        if change.old is not self._installed:
            change = self.prepare(change.new)
        self._installed = change.new
        try:
            self._netlink.execute(change.requests)
        except OSError as error:
            if error.errno not in (*_PORT_ERRORS, errno.EINVAL):  # EINVAL: no source address
                raise
            both = change.old | change.new
            self._install_usable({p: both[p] for p in change.prefixes})
        if change.requests:
            self._on_change(self._ingress_port, change)
        return bool(change.requests)

    def restore(self, ports: Collection[Port]) -> None:
        """Reinstall the routes through these ports. The kernel deletes them when a port goes down.

        Discard routes are reinstalled too, since a host loses them with their source address.
        """
        routes = self._installed.items()
        self._install_usable(
            {p: r for p, r in routes if not r.hops or any(hop in ports for hop in r.hops)}
        )
        for table in self._ingress_tables:
            table.restore(ports)

    def _install_usable(self, routes: Table) -> None:
        """Install the routes that are still wanted, by their usable next hops. Delete the rest."""
        ports = {hop for route in routes.values() for hop in route.hops}
        addresses = port_state.addresses(self._netlink)
        usable = {
            port
            for port in ports
            if port.id in self._readdressed
            or (self._ifindex[port.id], link_address(port.id), 31) in addresses
            if port_state.link_flags(self._netlink, self._ifindex[port.id]) & port_state.UP
        }
        for prefix, route in routes.items():
            hops = tuple(hop for hop in route.hops if hop in usable)
            try:
                if prefix in self._installed and (hops or not route.hops):
                    self._install_if_source_exists(prefix, route._replace(hops=hops))
                else:
                    self._netlink.execute(self._diff({prefix: route}, {}).requests)
            except OSError as error:
                if error.errno not in _PORT_ERRORS:
                    raise

    def _install_if_source_exists(self, prefix: Prefix, route: Route) -> None:
        """Install a route, unless the kernel refuses it because its source address is gone.

        The address can go or come back at any moment, so it is looked for after the refusal.
        """
        requests = self._diff({}, {prefix: route}).requests
        try:
            self._netlink.execute(requests)
        except OSError as error:
            if error.errno != errno.EINVAL or route.source is None:
                raise
            if any(
                address == route.source for _, address, _ in port_state.addresses(self._netlink)
            ):
                self._netlink.execute(requests)

    def add_ingress_table(self, port: Port) -> "Fib":
        """A new, empty table, which a rule consults before this one for packets from `port`."""
        name = port_state.link_name(self._netlink, self._ifindex[port.id])
        rule = (
            _ROUTE.pack(socket.AF_INET, 0, 0, 0, 0, 0, 0, _TO_TABLE, 0)  # same layout as a route
            + attribute(_RULE_IIFNAME, name)
            + attribute(_RULE_PRIORITY, u32(_BEFORE_MAIN))
            + attribute(_TABLE, u32(_table_number(port)))
        )
        try:
            self._netlink.execute([request(Rtm.NEW_RULE, CREATE, rule)])
        except OSError as error:
            need = "policy routing (CONFIG_IP_MULTIPLE_TABLES)"
            raise MachineError(f"a table for each port needs {need}: {error}") from None
        self._ingress_tables.append(
            Fib(self._netlink, self._ifindex, self._metrics, {}, self._on_change, port)
        )
        return self._ingress_tables[-1]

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

    def _packed_hop(self, port: Port) -> bytes:
        gateway = attribute(_GATEWAY, link_address(port.id ^ 1).to_bytes(4))
        flags = _ON_LINK if port.id in self._readdressed else 0
        return _HOP.pack(_HOP.size + len(gateway), flags, 0, self._ifindex[port.id]) + gateway

    def _discard_hop(self) -> bytes:
        """A next hop that drops a host's packets. A blackhole would fail `connect` at once."""
        gateway = attribute(_GATEWAY, DISCARD_GATEWAY.to_bytes(4))
        index = port_state.link_index(self._netlink, HOST_DEVICE)
        return _HOP.pack(_HOP.size + len(gateway), _ON_LINK, 0, index) + gateway


def add_local_routes(netlink: Netlink, addresses: Iterable[int]) -> None:
    """Add local routes, so that a node accepts packets for addresses that no device has."""
    header = _ROUTE.pack(socket.AF_INET, 32, 0, 0, _LOCAL_TABLE, _STATIC, _HOST_SCOPE, _LOCAL, 0)
    routes = (attribute(_DST, a.to_bytes(4)) + attribute(_OIF, u32(_LOOPBACK)) for a in addresses)
    netlink.execute([request(Rtm.NEW_ROUTE, CREATE, header + route) for route in routes])


def read_routes(netlink: Netlink) -> dict[Prefix, tuple[int, ...]]:
    """The routes of the main table that are in force, whoever wrote them.

    Each prefix has the ifindexes of its next hops. A route that rejects or discards has none.
    """
    routes = filter(None, map(_usable_route, netlink.execute([_route_dump()])))
    return {prefix: indexes for _, prefix, indexes in sorted(routes, reverse=True)}


@cache
def _route_dump() -> bytes:
    return codec.encode(Rtm.GET_ROUTE, DUMP, family=socket.AF_INET)


@lru_cache(maxsize=1 << 16)
def _usable_route(reply: Message) -> tuple[int, Prefix, tuple[int, ...]] | None:
    """A route's metric, prefix and ifindexes. This is timed, so it is unpacked by hand."""
    _, length, _, _, table, _, _, kind, flags = _ROUTE.unpack_from(reply.body)
    found = attributes(reply.body, _ROUTE.size)
    hops = [(flags, _number(found[_OIF]))] if _OIF in found else []
    paths, offset = found.get(_MULTIPATH, b""), 0
    while offset < len(paths):
        size, hop_flags, _, index = _HOP.unpack_from(paths, offset)
        hops.append((hop_flags, index))
        offset += size
    alive = tuple(index for hop_flags, index in hops if not hop_flags & _DEAD)
    if table != _MAIN_TABLE or (kind == _UNICAST and not alive):
        return None
    prefix = Prefix(int.from_bytes(found.get(_DST, b"")), length)
    return _number(found.get(_PRIORITY, b"")), prefix, alive if kind == _UNICAST else ()


def _number(value: bytes) -> int:
    return int.from_bytes(value, sys.byteorder)


def egress_ifindex(netlink: Netlink, flow: Flow, arrived_on: int | None) -> int:
    """The ifindex by which the kernel would send this flow on, its ECMP hash included."""
    route = codec.get(
        netlink,
        Rtm.GET_ROUTE,
        family=socket.AF_INET,
        dst_len=32,
        src_len=32,
        RTA_DST=dotted(flow.destination),
        RTA_SRC=dotted(flow.source),
        RTA_IP_PROTO=socket.IPPROTO_UDP,
        RTA_SPORT=flow.source_port,
        RTA_DPORT=flow.destination_port,
        RTA_IIF=arrived_on or 0,
    )
    return int(route.get("oif"))


def _table_number(ingress_port: Port | None) -> int:
    return _FIRST_PORT_TABLE + ingress_port.number if ingress_port else _MAIN_TABLE
