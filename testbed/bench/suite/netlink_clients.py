"""Two ways to configure the same fabric: the lab's hand-packed requests, and pyroute2's `IPRoute`.

Both make each cable's veth pairs, shapers and joins, and each node's port addresses, neighbours
and routes. Namespaces, sysctls and BPF programs are left out, since they do not use netlink, and so
are the hosts' own addresses. pyroute2 cannot make a bfifo, so it makes a pfifo. Nor can it choose
the index of a veth's peer, so it reads that back.
"""

from abc import ABC, abstractmethod
from typing import Any

from pyroute2 import IPRoute
from pyroute2.protocols import ETH_P_ALL, ETH_P_IP

from testbed.dataplane import ip_stack
from testbed.dataplane.cable import middle_index
from testbed.fabric.addresses import dotted, link_address, mac_address
from testbed.fabric.graph import Fabric, Port
from testbed.fabric.routes import Table
from testbed.linux import link_requests, port_state, tc
from testbed.linux.fib import Fib
from testbed.linux.link_requests import Device
from testbed.linux.namespaces import Namespace
from testbed.linux.netlink import Batch, Netlink
from testbed.transport.selection import DEFAULT_TRANSPORT

MIDDLE = "the middle"
"""The key of the cables' middle among the namespaces. No node can have this name."""

_DEPTH_FRAMES = 128
_FIRST_INDEX = 100  # clear of the tunnel devices that some kernels put in every namespace


def ifindex(port: Port) -> int:
    return _FIRST_INDEX + port.number


class Client(ABC):
    """Its sockets are opened when it is made, so that no measurement includes that."""

    def __init__(self, fabric: Fabric, namespaces: dict[str, Namespace]) -> None:
        self._fabric, self._namespaces = fabric, namespaces
        self._ports = [port for link in fabric.links for port in fabric.ends(link)]
        self._ifindex = {port.id: ifindex(port) for port in self._ports}
        self._sockets: dict[str, Any] = {}
        for name, namespace in namespaces.items():
            with namespace.entered():
                self._sockets[name] = self._open()

    @abstractmethod
    def _open(self) -> Any:
        """Open a socket in the current namespace."""

    @abstractmethod
    def build(self, tables: dict[str, Table]) -> None:
        """Create the fabric, with these routes by node."""

    @abstractmethod
    def set_carrier(self, port: Port, up: bool) -> None:
        """Set both middle ends of this port's cable up or down, as a carrier fault does."""

    @abstractmethod
    def has_carrier(self, port: Port) -> bool: ...

    @abstractmethod
    def reroute(self, node: str, old: Table, new: Table) -> None:
        """Replace the routes that differ. Both tables have the same prefixes."""

    @abstractmethod
    def close(self) -> None: ...


class HandPacked(Client):
    def __init__(self, fabric: Fabric, namespaces: dict[str, Namespace]) -> None:
        super().__init__(fabric, namespaces)
        tc.htb_shaper.cache_clear()  # as in a new lab

    def _open(self) -> Netlink:
        return Netlink()

    def build(self, tables: dict[str, Table]) -> None:
        fabric, middle, batch = self._fabric, self._sockets[MIDDLE], Batch()
        middle.execute([self._veth(port) for port in self._ports])
        for port in self._ports:
            index, end, frame_bytes = ifindex(port), middle_index(port.id), fabric.frame_bytes
            shaper = tc.htb_shaper(
                index, port.link.rate_bps, frame_bytes, _DEPTH_FRAMES * frame_bytes
            )
            batch.add(self._sockets[port.node], *shaper, link_requests.link_state(index, True))
            join = tc.join(end, middle_index(port.id ^ 1))
            batch.add(middle, *join, link_requests.link_state(end, True))
        batch.execute()
        for node, ports in fabric.ports.items():
            ip_stack.add_port_addresses(self._sockets[node], fabric, {p: ifindex(p) for p in ports})
            self.reroute(node, {}, tables[node])

    def set_carrier(self, port: Port, up: bool) -> None:
        ends = middle_index(port.id), middle_index(port.id ^ 1)
        self._sockets[MIDDLE].execute([link_requests.link_state(end, up) for end in ends])

    def has_carrier(self, port: Port) -> bool:
        flags = port_state.link_flags(self._sockets[port.node], ifindex(port))
        return bool(flags & port_state.CARRIER)

    def reroute(self, node: str, old: Table, new: Table) -> None:
        Fib(self._sockets[node], self._ifindex, DEFAULT_TRANSPORT.route_metrics, old).install(new)

    def close(self) -> None:
        for netlink in self._sockets.values():
            netlink.socket.close()

    def _veth(self, port: Port) -> bytes:
        mtu, end, fd = self._fabric.mtu, middle_index(port.id), self._namespaces[port.node].net_fd
        far = Device(f"p{port.number}", mtu, ifindex(port), mac_address(port), fd)
        return link_requests.veth(Device(f"m{end}", mtu, end), far)


class Pyroute2(Client):
    def _open(self) -> Any:
        iproute = IPRoute()
        iproute.link("get", index=1)  # it opens its socket at first use
        return iproute

    def build(self, tables: dict[str, Table]) -> None:
        for port in self._ports:
            self._add_veth(port)
        for port in self._ports:
            self._add_shaper(port)
            self._sockets[port.node].link("set", index=self._ifindex[port.id], state="up")
            self._add_join(port)
            self._sockets[MIDDLE].link("set", index=middle_index(port.id), state="up")
        for node, ports in self._fabric.ports.items():
            self._sockets[node].link("set", index=1, state="up")
            for port in ports:
                self._add_address_and_neighbour(port)
            self.reroute(node, {}, tables[node])

    def set_carrier(self, port: Port, up: bool) -> None:
        for end in middle_index(port.id), middle_index(port.id ^ 1):
            self._sockets[MIDDLE].link("set", index=end, state="up" if up else "down")

    def has_carrier(self, port: Port) -> bool:
        (link,) = self._sockets[port.node].link("get", index=self._ifindex[port.id])
        return bool(link["flags"] & port_state.CARRIER)

    def reroute(self, node: str, old: Table, new: Table) -> None:
        for prefix, route in new.items():
            if old.get(prefix) != route:
                hops = [
                    {"gateway": dotted(link_address(port.id ^ 1)), "oif": self._ifindex[port.id]}
                    for port in route.hops
                ]
                self._sockets[node].route("replace", dst=str(prefix), multipath=hops)

    def close(self) -> None:
        for iproute in self._sockets.values():
            iproute.close()

    def _add_veth(self, port: Port) -> None:
        end = middle_index(port.id)
        both = {"mtu": self._fabric.mtu, "num_tx_queues": 1, "num_rx_queues": 1, "gso_max_segs": 1}
        peer = both | {
            "ifname": f"p{port.number}",
            "address": mac_address(port).hex(":"),
            "net_ns_fd": self._namespaces[port.node].net_fd,
        }
        self._sockets[MIDDLE].link(
            "add", kind="veth", ifname=f"m{end}", index=end, peer=peer, **both
        )
        (created,) = self._sockets[port.node].link("get", ifname=peer["ifname"])
        self._ifindex[port.id] = created["index"]

    def _add_shaper(self, port: Port) -> None:
        node, index = self._sockets[port.node], self._ifindex[port.id]
        root, shaped = port_state.BYPASS_PRIORITY, port_state.SHAPED_CLASS
        rate = {"rate": port.link.rate_bps // 8, "quantum": self._fabric.frame_bytes}
        node.tc("add", "htb", index, root, default=shaped - root)
        node.tc("add-class", "htb", index, shaped, parent=root, **rate)
        node.tc("add", "pfifo", index, port_state.FIFO, parent=shaped, limit=_DEPTH_FRAMES)
        is_cs6 = {"protocol": ETH_P_IP, "keys": ["0x00c00000/0x00fc0000+0"]}
        node.tc("add-filter", "u32", index, parent=root, prio=1, target=root, **is_cs6)

    def _add_join(self, port: Port) -> None:
        middle, end, ingress = self._sockets[MIDDLE], middle_index(port.id), 0xFFFF0000
        mirred = {"kind": "mirred", "direction": "egress", "action": "redirect"}
        redirect = {"action": mirred | {"ifindex": middle_index(port.id ^ 1)}, "target": 1}
        every_frame = {"protocol": ETH_P_ALL, "keys": ["0x0/0x0+0"]}
        middle.tc("add", "ingress", end, ingress)
        middle.tc("add-filter", "u32", end, parent=ingress, prio=3, **every_frame, **redirect)

    def _add_address_and_neighbour(self, port: Port) -> None:
        node, index, peer = (
            self._sockets[port.node],
            self._ifindex[port.id],
            self._fabric.peer(port),
        )
        node.addr("add", index=index, address=dotted(link_address(port.id)), prefixlen=31)
        entry = {"dst": dotted(link_address(peer.id)), "lladdr": mac_address(peer).hex(":")}
        node.neigh("replace", ifindex=index, state="permanent", **entry)
