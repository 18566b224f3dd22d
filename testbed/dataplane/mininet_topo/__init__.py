"""A fabric as a Mininet `Topo`, with the lab's own addresses, routes and rates."""

import json
from pathlib import Path
from typing import Any

from testbed.fabric.addresses import dotted, link_address
from testbed.fabric.graph import Fabric, Port
from testbed.fabric.names import interface_names
from testbed.fabric.routes import Router


def to_topo(fabric: Fabric) -> Any:
    from testbed.dataplane.mininet_topo.routed import FabricTopo

    return FabricTopo(_plan(fabric))


def custom_file(fabric: Fabric) -> str:
    """A file for `mn --custom`. It imports only Mininet, which often has its own Python."""
    classes = Path(__file__).with_name("routed.py").read_text(encoding="utf-8")
    plan = json.dumps(_plan(fabric), indent=2, ensure_ascii=False)
    return f'{classes}\n\nPLAN = {plan}\n\ntopos = {{"fabric": lambda: FabricTopo(PLAN)}}\n'


def left_out(fabric: Fabric) -> list[str]:
    """The fabric's settings that a Mininet `Topo` cannot express."""
    physical = ("delay_ns", "training_ns", "debounce_ns", "queues")
    names = (name.removesuffix("_ns") for name in physical if getattr(fabric.physical, name))
    return [f"the topology's {name}" for name in names]


def _plan(fabric: Fabric) -> dict[str, Any]:
    router, names = Router(fabric), interface_names(fabric)
    setups = {node: _setup(node, router, names) for node in fabric.nodes}
    hosts = {host: (dotted(router.addresses.of(host)), setups.pop(host)) for host in fabric.hosts}
    links = [
        (a.node, names[a], b.node, names[b], a.link.rate_bps / 1e6)
        for a, b in map(fabric.ends, fabric.links)
    ]
    return {"hosts": hosts, "switches": setups, "links": links}


def _setup(node: str, router: Router, names: dict[Port, str]) -> dict[str, list[str]]:
    """The sysctl settings, `ip` commands and `tc` commands that configure one node."""
    fabric, ports = router.fabric, router.fabric.ports[node]
    sysctl = [f"ip_forward={int(fabric.forwards(node))}", "fib_multipath_hash_policy=1"]
    sysctl += [f"conf.{scope}.rp_filter=0" for scope in ("all", *map(names.get, ports))]
    ip, tc = ["link set lo up"], []
    for rail in (None, *range(fabric.rails_of(node))) if fabric.is_host(node) else ():
        ip.append(f"address add {dotted(router.addresses.of(node, rail))}/32 dev lo")
    for port in ports:
        device, rate_bps = f"dev {names[port]}", port.link.rate_bps
        ip.append(f"link set {device} mtu {fabric.mtu} up")
        ip.append(f"address add {dotted(link_address(port.id))}/31 {device}")
        tc.append(f"qdisc add {device} root handle 1: htb default 1")
        tc.append(f"class add {device} parent 1: classid 1:1 htb rate {rate_bps} quantum 16384")
    for prefix, route in router.table(node).items():
        source = f" src {dotted(route.source)}" if route.source else ""
        hops = (f"nexthop via {dotted(link_address(port.id ^ 1))}" for port in route.hops)
        ip.append(f"route add {prefix}{source} {' '.join(hops)}")
    return {"sysctl": [f"net.ipv4.{setting}" for setting in sysctl], "ip": ip, "tc": tc}
