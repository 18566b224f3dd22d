"""Builds a fabric: nodes from a backend, a cable for each link, addresses and healthy routes.

It runs in the supervisor, whose own network namespace serves as every cable's middle.
"""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count

from testbed.dataplane import ip_stack
from testbed.dataplane.backends import Backend, VethPair
from testbed.dataplane.cable import Cable, CableEnd, middle_index
from testbed.dataplane.fastpath import FastPath
from testbed.errors import MachineError
from testbed.fabric.addresses import mac_address
from testbed.fabric.graph import Fabric, Link, Port
from testbed.fabric.names import interface_names
from testbed.fabric.routes import Router
from testbed.linux.fib import Fib
from testbed.linux.link_requests import Device
from testbed.linux.netlink import Batch, Netlink
from testbed.runtime.site import Site
from testbed.transport import Transport

_RUNNING_WITHIN_S = 30
# The kernel lists devices that are made and not yet up, and searches that list as each comes up.
_LOT = 16


@dataclass(frozen=True)
class Network:
    site: Site
    cables: dict[Link, Cable]
    mechanisms: dict[str, str]


def build(fabric: Fabric, transport: Transport, backend: Backend, *, light: bool) -> Network:
    """With `light`, cables start light where they can."""
    ip_stack.silence_ipv6()
    works = _Works(fabric, transport, backend, light)
    lots = (fabric.links[n : n + _LOT] for n in range(0, len(fabric.links), _LOT))
    with ThreadPoolExecutor(2) as crew:  # one prepares requests while the kernel serves the other
        ecmp, *_ = crew.map(works.tune, fabric.nodes, count(1))
        cables = {cable.link: cable for lot in crew.map(works.lay, lots) for cable in lot}
        list(crew.map(works.address, fabric.nodes))
    _wait_until_running(list(cables.values()))
    return Network(works.site, cables, works.mechanisms | {"ecmp": ecmp})


class _Works:
    """Each step must be finished everywhere before the next begins."""

    def __init__(self, fabric: Fabric, transport: Transport, backend: Backend, light: bool) -> None:
        self._fabric, self._backend, self._router = fabric, backend, Router(fabric)
        ifname = {port.id: name for port, name in interface_names(fabric).items()}
        self.site = Site(fabric, transport, backend.start_nodes(fabric), ifname, ifindex={})
        self._netlink: dict[str, Netlink] = {}
        self._middle, self._express = Netlink(), FastPath()
        unusual = fabric.physical.delay_ns or fabric.physical.queues
        self._light = light and self._express.available and not unusual
        self.mechanisms = {
            "cable": "veth and mirred" + ", sped up by BPF" * self._express.available,
            "shaping": "htb",
        }
        if self._light:
            self.mechanisms["light cables"] = "XDP and tbf, until a fault or a capture"

    def tune(self, node: str, seed: int) -> str:
        """A seed each, or every tier would split the same flows the same way."""
        with self.site.namespaces[node].entered():
            self._netlink[node] = Netlink()
            first = 1 + max(index for index, _ in socket.if_nameindex())
            self.site.ifindex.update({p.id: first + p.number for p in self._fabric.ports[node]})
            sysctls = self.site.transport.sysctls
            return ip_stack.tune(sysctls, forwards=self._fabric.forwards(node), seed=seed)

    def lay(self, links: list[Link]) -> list[Cable]:
        batch, cables = Batch(), []
        for link in links:
            a, b = map(self._jack, self._fabric.ends(link))
            cables.append(cable := Cable(link, self._middle, self._express, (a, b)))
            cable.lay(self._fabric.frame_bytes, batch, light=self._light)
        self._backend.connect([self._plug(p) for link in links for p in self._fabric.ends(link)])
        batch.execute()
        return cables

    def address(self, node: str) -> None:
        fabric, netlink, ifindex = self._fabric, self._netlink[node], self.site.ifindex
        if fabric.is_host(node):
            rails = fabric.rails_of(node)
            ip_stack.address_host(netlink, self._router.addresses, node, rails, fabric.mtu)
        ip_stack.address_ports(netlink, fabric, {p: ifindex[p.id] for p in fabric.ports[node]})
        metrics = self.site.transport.route_metrics
        Fib(netlink, ifindex, metrics, installed={}).install(self._router.table(node))

    def _jack(self, port: Port) -> CableEnd:
        return CableEnd(self._netlink[port.node], self.site.ifindex[port.id])

    def _plug(self, port: Port) -> VethPair:
        name, index = self.site.ifname[port.id], self.site.ifindex[port.id]
        device = Device(name, self._fabric.mtu, index, mac_address(port))
        return VethPair(port.node, device, middle_index(port.id))


def _wait_until_running(cables: list[Cable]) -> None:
    """Link events can lag by a second just after another lab's teardown."""
    deadline = time.monotonic() + _RUNNING_WITHIN_S
    while cables := [cable for cable in cables if not cable.running()]:
        if time.monotonic() > deadline:
            raise MachineError(f"{cables[0].link.name} did not come up in {_RUNNING_WITHIN_S} s")
        time.sleep(0.01)
