"""Builds a fabric: nodes from a backend, a cable for each link, addresses and healthy routes.

It runs in the supervisor, whose own network namespace serves as every cable's middle.
"""

import socket
import time
from dataclasses import dataclass

from testbed.errors import MachineError
from testbed.fabric.addresses import mac_address
from testbed.fabric.graph import Fabric, Link
from testbed.fabric.names import interface_names
from testbed.fabric.routes import Router
from testbed.lab import stack
from testbed.lab.backends import Backend, Plug
from testbed.lab.cable import Cable, Jack, middle_index
from testbed.lab.express import Express
from testbed.lab.kernel.fib import Fib, Tcp
from testbed.lab.kernel.netlink import Netlink
from testbed.lab.site import Site

_RUNNING_WITHIN_S = 30


@dataclass(frozen=True)
class Network:
    site: Site
    cables: dict[Link, Cable]
    mechanisms: dict[str, str]


def build(fabric: Fabric, tcp: Tcp, backend: Backend) -> Network:
    router = Router(fabric)
    stack.silence_ipv6()
    spaces = backend.start_nodes(fabric)
    for seed, (name, namespace) in enumerate(spaces.items(), 1):
        with namespace.entered():
            # A seed each, or every tier would split the same flows the same way.
            ecmp = stack.tune(forwards=fabric.forwards(name), seed=seed)

    ifname = interface_names(fabric)
    backend.connect(
        [
            Plug(port.node, name, mac_address(port), fabric.mtu, middle_index(port.id))
            for port, name in ifname.items()
        ]
    )

    netlink: dict[str, Netlink] = {}
    ifindex: dict[int, int] = {}
    for name, ports in fabric.ports.items():
        with spaces[name].entered():
            netlink[name] = Netlink()
            ifindex |= {port.id: socket.if_nametoindex(ifname[port]) for port in ports}
            if fabric.is_host(name):
                stack.address_host(netlink[name], router.addresses, name, fabric.rails_of(name))

    middle, cables = Netlink(), {}
    express = Express(middle)
    for link in fabric.links:
        a, b = (Jack(netlink[port.node], ifindex[port.id]) for port in fabric.ends(link))
        cables[link] = Cable(link, middle, express, (a, b))
        cables[link].lay(fabric.frame_bytes)
    for name, ports in fabric.ports.items():
        stack.address_ports(netlink[name], fabric, {port: ifindex[port.id] for port in ports})
        Fib(netlink[name], ifindex, tcp, installed={}).install(router.table(name))

    _wait_until_running(list(cables.values()))
    site = Site(fabric, tcp, spaces, {port.id: name for port, name in ifname.items()}, ifindex)
    cable = "veth and mirred" + ", sped up by BPF" * express.available
    return Network(site, cables, {"cable": cable, "shaping": "htb", "ecmp": ecmp})


def _wait_until_running(cables: list[Cable]) -> None:
    """Link events can lag by a second just after another lab's teardown."""
    deadline = time.monotonic() + _RUNNING_WITHIN_S
    while cables := [cable for cable in cables if not cable.running()]:
        if time.monotonic() > deadline:
            raise MachineError(f"{cables[0].link.name} did not come up in {_RUNNING_WITHIN_S} s")
        time.sleep(0.01)
