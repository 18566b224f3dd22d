"""Builds a fabric: nodes from a backend, a cable for each link, addresses and healthy routes.

It runs in the supervisor, whose own network namespace serves as every cable's middle.
"""

import re
import socket
import time
from dataclasses import dataclass
from pathlib import Path

from testbed.errors import MachineError
from testbed.fabric.addresses import Addresses, dotted, mac_address
from testbed.fabric.graph import Fabric, Link, Port
from testbed.fabric.routes import Router
from testbed.lab import stack
from testbed.lab.backend import Backend, Plug
from testbed.lab.cable import Cable, Jack, middle_index
from testbed.lab.express import Express
from testbed.lab.kernel import namespaces
from testbed.lab.kernel.fib import Fib, Tcp
from testbed.lab.kernel.netlink import Netlink
from testbed.lab.site import SCRATCH, Site

_RUNNING_WITHIN_S = 30
_USABLE_IFNAME = re.compile(r"(?!lo$|all$|default$|addr)[A-Za-z][A-Za-z0-9_-]{0,14}")
_USABLE_HOSTNAME = re.compile(r"[A-Za-z0-9_.-]+")


@dataclass(frozen=True)
class Network:
    site: Site
    cables: dict[Link, Cable]
    mechanisms: dict[str, str]


def build(fabric: Fabric, tcp: Tcp, backend: Backend) -> Network:
    router = Router(fabric)
    stack.silence_ipv6()
    spaces = {name: backend.start_node(node) for name, node in fabric.nodes.items()}
    for seed, (name, namespace) in enumerate(spaces.items(), 1):
        with namespace.entered():
            # A seed each, or every tier would split the same flows the same way.
            ecmp = stack.tune(forwards=fabric.forwards(name), seed=seed)

    ifname = {port: name for ports in fabric.ports.values() for port, name in _ifnames(ports)}
    backend.connect(
        [
            Plug(spaces[port.node], name, mac_address(port), fabric.mtu, middle_index(port.id))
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

    _name_hosts(fabric, router.addresses)
    _wait_until_running(list(cables.values()))
    site = Site(fabric, tcp, spaces, {port.id: name for port, name in ifname.items()}, ifindex)
    cable = "veth and mirred" + ", sped up by BPF" * express.available
    return Network(site, cables, {"cable": cable, "shaping": "htb", "ecmp": ecmp})


def _ifnames(ports: list[Port]) -> list[tuple[Port, str]]:
    """A node's ports keep their names if the kernel can take them all, and are numbered if not."""
    keep = all(_USABLE_IFNAME.fullmatch(port.name) for port in ports)
    return [(port, port.name if keep else f"port{port.number}") for port in ports]


def _name_hosts(fabric: Fabric, addresses: Addresses) -> None:
    """Give the lab an /etc/hosts of its own."""
    hosts = filter(_USABLE_HOSTNAME.fullmatch, fabric.hosts)
    lines = ["127.0.0.1 localhost", *(f"{dotted(addresses.of(host))} {host}" for host in hosts)]
    private = SCRATCH / "hosts"
    private.write_text("\n".join(lines) + "\n")
    if Path("/etc/hosts").exists():
        namespaces.mount(str(private), "/etc/hosts", flags=namespaces.BIND)


def _wait_until_running(cables: list[Cable]) -> None:
    """Link events can lag by a second just after another lab's teardown."""
    deadline = time.monotonic() + _RUNNING_WITHIN_S
    while cables := [cable for cable in cables if not cable.running()]:
        if time.monotonic() > deadline:
            raise MachineError(f"{cables[0].link.name} did not come up in {_RUNNING_WITHIN_S} s")
        time.sleep(0.01)
