"""What a fabric's ports and addresses are called on a Linux node."""

import re

from testbed.fabric.addresses import Addresses, dotted, link_address
from testbed.fabric.graph import Fabric, Port

HOST_DEVICE = "addr"
"""The device that holds a host's address over all its rails. Its discard routes lead there too."""

_USABLE_IFNAME = re.compile(r"(?!lo$|all$|default$|addr)[A-Za-z][A-Za-z0-9_-]{0,14}")
_USABLE_HOSTNAME = re.compile(r"[A-Za-z0-9_.-]+")


def interface_names(fabric: Fabric) -> dict[Port, str]:
    """Each port's Linux name. A node's ports are numbered unless all their names are valid."""
    names: dict[Port, str] = {}
    for ports in fabric.ports.values():
        keep = all(_USABLE_IFNAME.fullmatch(port.name) for port in ports)
        names |= {port: port.name if keep else f"port{port.number}" for port in ports}
    return names


def host_names(fabric: Fabric, addresses: Addresses) -> dict[str, str]:
    """Host names for /etc/hosts: `h1` for its address over all rails, `h1-rail2` for one rail."""
    hosts = list(filter(_USABLE_HOSTNAME.fullmatch, fabric.hosts))
    on_rails = {
        f"{host}-rail{rail}": dotted(addresses.of(host, rail))
        for host in hosts
        for rail in range(fabric.rails_of(host))
    }
    spanning = {host: dotted(addresses.of(host)) for host in hosts}
    return spanning | on_rails | spanning


def switch_names(fabric: Fabric, node: str) -> dict[str, str]:
    """Names for the switches next to `node`. A switch has only link addresses."""
    return {
        port.neighbour: dotted(link_address(port.id ^ 1))
        for port in fabric.ports[node]
        if not fabric.is_host(port.neighbour) and _USABLE_HOSTNAME.fullmatch(port.neighbour)
    }


def hosts_file(names: dict[str, str]) -> str:
    loopback = {"localhost": "127.0.0.1"}
    entries = loopback | names | loopback  # real fabrics do have hosts of that name
    return "".join(f"{address} {name}\n" for name, address in entries.items())
