"""Builds a fabric: nodes from a backend, a cable for each link, addresses and healthy routes.

It runs in the supervisor, whose own network namespace serves as every cable's middle.
"""

import time
from dataclasses import dataclass

from testbed.errors import MachineError
from testbed.fabric.addresses import mac_address
from testbed.fabric.graph import Fabric, Link, Port
from testbed.fabric.names import interface_names
from testbed.fabric.routes import Router
from testbed.lab import stack
from testbed.lab.backends import Backend, Plug
from testbed.lab.cable import Cable, Jack, middle_index
from testbed.lab.express import Express
from testbed.lab.kernel import state
from testbed.lab.kernel.fib import Fib, Tcp
from testbed.lab.kernel.netlink import Netlink
from testbed.lab.site import Site

_RUNNING_WITHIN_S = 30
# The kernel lists devices that are made and not yet up, and searches that list as each comes up.
_LAID_TOGETHER = 16


@dataclass(frozen=True)
class Network:
    site: Site
    cables: dict[Link, Cable]
    mechanisms: dict[str, str]


def build(fabric: Fabric, tcp: Tcp, backend: Backend, *, light: bool) -> Network:
    """With `light`, cables start light where they can."""
    router = Router(fabric)
    stack.silence_ipv6()
    spaces, netlink = backend.start_nodes(fabric), {}
    for seed, (name, namespace) in enumerate(spaces.items(), 1):
        with namespace.entered():
            netlink[name] = Netlink()
            # A seed each, or every tier would split the same flows the same way.
            ecmp = stack.tune(forwards=fabric.forwards(name), seed=seed)

    middle, ifname = Netlink(), interface_names(fabric)
    express, cables = Express(middle), {}
    light &= express.available and not (fabric.physical.delay_ns or fabric.physical.queues)
    ifindex: dict[int, int] = {}
    for first in range(0, len(fabric.links), _LAID_TOGETHER):
        links = fabric.links[first : first + _LAID_TOGETHER]
        ports = [port for link in links for port in fabric.ends(link)]
        backend.connect([_plug(port, ifname[port], fabric.mtu) for port in ports])
        ifindex |= {port.id: state.link_index(netlink[port.node], ifname[port]) for port in ports}
        for link in links:
            a, b = (Jack(netlink[port.node], ifindex[port.id]) for port in fabric.ends(link))
            cables[link] = Cable(link, middle, express, (a, b))
            cables[link].lay(fabric.frame_bytes, light=light)

    for name, ports in fabric.ports.items():
        if fabric.is_host(name):
            stack.address_host(netlink[name], router.addresses, name, fabric.rails_of(name))
        stack.address_ports(netlink[name], fabric, {port: ifindex[port.id] for port in ports})
        Fib(netlink[name], ifindex, tcp, installed={}).install(router.table(name))

    _wait_until_running(list(cables.values()))
    site = Site(fabric, tcp, spaces, {port.id: name for port, name in ifname.items()}, ifindex)
    cable, shaping = "veth and mirred" + ", sped up by BPF" * express.available, "htb"
    if light:
        cable, shaping = f"veth and XDP, then {cable}", f"tbf, then {shaping}"
    return Network(site, cables, {"cable": cable, "shaping": shaping, "ecmp": ecmp})


def _plug(port: Port, ifname: str, mtu: int) -> Plug:
    return Plug(port.node, ifname, mac_address(port), mtu, middle_index(port.id))


def _wait_until_running(cables: list[Cable]) -> None:
    """Link events can lag by a second just after another lab's teardown."""
    deadline = time.monotonic() + _RUNNING_WITHIN_S
    while cables := [cable for cable in cables if not cable.running()]:
        if time.monotonic() > deadline:
            raise MachineError(f"{cables[0].link.name} did not come up in {_RUNNING_WITHIN_S} s")
        time.sleep(0.01)
