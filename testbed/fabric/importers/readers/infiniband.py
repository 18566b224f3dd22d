"""Turns an InfiniBand subnet's switches and adapters into devices, for both of its tools.

They list adapters, not hosts. An adapter's description, such as `gpu01 mlx5_0`, gives its host.
"""

import re
from collections import Counter
from typing import NamedTuple

from testbed.fabric.graph import End
from testbed.fabric.importers.inventory import Inventory, Line

_FACTORY_DESCRIPTION = re.compile(
    r"^MT\d+ |Mellanox Tech|Nvidia Tech|ConnectX|InfiniHost|QLogic|Voltaire", re.IGNORECASE
)
_ADAPTER = re.compile(r"(?!MT\d)(\S+)[ /]+((?:HCA|mlx|hfi|qib|mthca|ib|roce|U\d)\S*)", re.I)


class Device(NamedTuple):
    kind: str
    """`S` for a switch, `H` for an adapter, or `R` for a router."""
    ports: int
    description: str
    line: Line


class Connection(NamedTuple):
    far: End
    speed: str
    line: Line


def add_subnet(
    devices: dict[str, Device], connections: dict[End, Connection], inventory: Inventory
) -> dict[str, End]:
    """Add devices and cables that are given by GUID. Returns each GUID's device and adapter."""
    end_of = _switches(devices) | _adapters(devices)
    if hostless := sum(end.node == guid and end.port != "" for guid, end in end_of.items()):
        inventory.notes.append(f"{hostless:,} of the adapters name no host, so each stands for one")
    for guid, device in devices.items():
        if guid in end_of:
            role = "switch" if device.kind == "S" else "host"
            inventory.add_device(end_of[guid].node, device.line, {"role": role})
        else:
            reason = "a router to another subnet" if device.kind == "R" else "an aggregation node"
            inventory.skip(guid, reason)

    def named(end: End) -> End:
        node, adapter = end_of[end.node]
        is_only_port = adapter and devices[end.node].ports == 1
        return End(node, adapter if is_only_port else f"{adapter}/{end.port}".lstrip("/"))

    for near, (far, speed, line) in connections.items():
        if near.node in end_of and far.node in end_of:
            inventory.add_cable(named(near), named(far), line, {"speed": speed})
    inventory.nameless |= {guid for guid, end in end_of.items() if end.node == guid}
    return end_of


def _switches(devices: dict[str, Device]) -> dict[str, End]:
    """Name each switch by its description if that is unique, and otherwise by its GUID.

    A managed switch describes itself as `MF0;NAME:MODEL/CHIP`.
    """
    choices = {}
    for guid, device in devices.items():
        if managed := re.fullmatch(r"MF\d+;([^:]+):[^/]*/?(.*)", device.description):
            choices[guid] = [managed[1], f"{managed[1]}/{managed[2]}"]
        else:
            choices[guid] = (
                [] if _FACTORY_DESCRIPTION.search(device.description) else [device.description]
            )
    uses = Counter(name for names in choices.values() for name in names)
    return {
        guid: End(next((name for name in names if name and uses[name] == 1), guid), "")
        for guid, names in choices.items()
        if devices[guid].kind == "S"
    }


def _adapters(devices: dict[str, Device]) -> dict[str, End]:
    """Each adapter's host and port name. An adapter with no known host becomes a host."""
    found = {}
    for guid, (kind, _, description, _) in devices.items():
        if kind == "H" and "aggregation node" not in description.lower():
            if named := _ADAPTER.match(description):
                found[guid] = End(named[1], named[2])
            elif description and not _FACTORY_DESCRIPTION.search(description):
                host, _, adapter = description.partition(" ")
                found[guid] = End(host, adapter.strip() or "hca")
            else:
                found[guid] = End(guid, "hca")
    # Machines that were never named all claim to be `localhost HCA-1`.
    shared = {end.node for end, uses in Counter(found.values()).items() if uses > 1}
    return {g: End(g, end.port) if end.node in shared else end for g, end in found.items()}
