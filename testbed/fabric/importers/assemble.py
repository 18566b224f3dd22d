"""Turns an inventory into a fabric, recording whatever is left out or assumed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from statistics import multimode
from typing import TypeVar

from testbed.errors import FieldError, at_field, quote
from testbed.fabric.graph import BACK_END, Cabling, End, Fabric, Network, Node
from testbed.fabric.hostlist import natural_key, select
from testbed.fabric.importers import labels, roles
from testbed.fabric.importers.blank_speeds import fill_blanks
from testbed.fabric.importers.cables import (
    deduplicate,
    has_management_port,
    name_ports,
    on_free_ports,
)
from testbed.fabric.importers.inventory import Cable, Inventory
from testbed.fabric.importers.network_names import MANAGEMENT
from testbed.fabric.importers.networks import other_networks
from testbed.fabric.importers.speeds import choose_scale, likely_unit
from testbed.spec import limits
from testbed.spec.topology import DEFAULT_RATE, Import
from testbed.spec.units import RATE

_Value = TypeVar("_Value")


def assemble(inventory: Inventory, spec: Import) -> Fabric:
    _rename_colons(inventory)
    classes, cables = _classify(inventory, spec)
    cabling = _with_speeds(cables, spec, inventory.notes)
    stated = _stated_networks(classes, inventory, spec)
    outside = other_networks(cabling, classes, inventory.devices, stated)
    by_network = defaultdict(list)
    for cable in cabling:  # one that joins the back end to another network is the other's
        by_network[outside.get(cable.a.node) or outside.get(cable.b.node, BACK_END)].append(cable)
    if BACK_END not in by_network:
        raise inventory.error(None, "`networks` leaves no cable in the back end")
    for switch in (switch for switch, name in outside.items() if name == MANAGEMENT):
        inventory.skip(switch, roles.LEFT_OUT["management"])
    fabric = _back_end(by_network.pop(BACK_END), classes, inventory, spec)
    fabric.has_stated_networks = bool(stated)
    _set_labels(fabric, inventory, spec)
    if management := _management_cables(cables, classes, inventory):
        by_network[MANAGEMENT] += _with_speeds(management, spec, [])
    fabric.other_networks = tuple(
        _other_network(name, by_network[name], classes, outside, fabric)
        for name in sorted(by_network, key=lambda name: (name == MANAGEMENT, natural_key(name)))
    )
    fabric.aliases = {  # EOS in a container is cabled by its Linux names
        end: "Ethernet" + end.port.removeprefix("eth")
        for end in _ends(fabric)
        if "ceos" in inventory.devices[end.node].get("kind", "") and end.port.startswith("eth")
    }
    fabric.invented_ports = _invented_ports(fabric, inventory)
    return fabric


def _back_end(
    cables: list[Cabling], classes: Mapping[str, str], inventory: Inventory, spec: Import
) -> Fabric:
    nodes = _nodes(cables, classes)
    cables, notes = fill_blanks(cables, {node.name: node.role for node in nodes})
    with inventory.at(None):
        cables, scale = _scaled(cables, classes, spec)
    plan = _sorted_cabling(nodes, cables)
    width = labels.ports_per_nic(
        [c for c in plan if classes[c.a.node] == "host" != classes[c.b.node]]
    )
    fabric = Fabric(nodes, plan, mtu=spec.mtu, round_trip_ns=spec.round_trip, ports_per_nic=width)
    fabric.skipped, fabric.notes, fabric.scale = inventory.skipped, inventory.notes + notes, scale
    fabric.invented_ports = _invented_ports(fabric, inventory)
    return fabric


def _other_network(
    name: str,
    cables: list[Cabling],
    classes: Mapping[str, str],
    outside: Mapping[str, str],
    fabric: Fabric,
) -> Network:
    known = {end.node: classes[end.node] for a, b, _ in cables for end in (a, b)}
    left_out = {n: roles.management_class(n) for n in known if known[n] in roles.LEFT_OUT}
    nodes = [fabric.nodes.get(node.name, node) for node in _nodes(cables, known | left_out)]
    switches = (node.name for node in nodes if node.role != "host")
    own = tuple(n for n in switches if n in left_out or outside.get(n) == name)
    if name != MANAGEMENT:  # whose blanks are left, since it ends on switches of every tier
        cables, notes = fill_blanks(cables, {node.name: node.role for node in nodes})
        fabric.notes += (f"in the {name} network, {note}" for note in notes)
    return Network(name, tuple(nodes), own, tuple(_sorted_cabling(nodes, cables)))


def _nodes(cables: Iterable[Cabling], classes: Mapping[str, str]) -> list[Node]:
    """The nodes at the ends of these cables, from the bottom tier up."""
    neighbours = defaultdict(set)
    for a, b, _ in cables:
        neighbours[a.node].add(b.node)
        neighbours[b.node].add(a.node)
    nodes = [Node(name, role) for name, role in roles.assign_tiers(classes, neighbours).items()]
    return sorted(nodes, key=lambda node: (node.tier, natural_key(node.name)))


def _ends(fabric: Fabric) -> list[End]:
    cables = [link.ends for link in fabric.links]
    cables += ((a, b) for network in fabric.other_networks for a, b, _ in network.cables)
    return [end for ends in cables for end in ends]


def _invented_ports(fabric: Fabric, inventory: Inventory) -> frozenset[End]:
    return frozenset(_ends(fabric)) - {end for c in inventory.cables for end in (c.a, c.b)}


def _rename_colons(inventory: Inventory) -> None:
    """Replace colons in node names, since a colon separates node from port in a link's name."""
    renamed = {name: name.replace(":", "_") for name in inventory.devices if ":" in name}
    for old, new in renamed.items():
        if new in inventory.devices:
            raise inventory.error(None, f"rename {quote(old)}: a node's name cannot have a colon")
        inventory.devices[new] = inventory.devices.pop(old)
    if renamed:
        inventory.notes.append(f'":" became "_" in names such as {next(iter(renamed.values()))}')
        for index, cable in enumerate(inventory.cables):
            a, b = (End(renamed.get(node, node), port) for node, port in (cable.a, cable.b))
            inventory.cables[index] = cable._replace(a=a, b=b)


def _classify(inventory: Inventory, spec: Import) -> tuple[dict[str, str], list[Cable]]:
    """Decide each device's class, and which cables belong to the fabric."""
    stated = {
        name: roles.stated_class(name, device_labels)
        for name, device_labels in inventory.devices.items()
    }
    stated |= (chosen := _overrides(spec.roles, "roles", inventory))
    left_out = {
        name: roles.LEFT_OUT[device_class]
        for name, device_class in stated.items()
        if device_class in roles.LEFT_OUT
    }
    cables = [c for c in inventory.cables if c.a.node not in left_out and c.b.node not in left_out]
    cables = deduplicate(cables, inventory)
    hosts = roles.guess_hosts(stated, cables, inventory.devices)
    classes = {
        name: device_class or ("host" if name in hosts else "switch")
        for name, device_class in stated.items()
    }
    if out_of_band := roles.out_of_band_switches(classes, inventory.cables, cables) - chosen.keys():
        classes |= dict.fromkeys(out_of_band, "management")
        left_out |= dict.fromkeys(out_of_band, roles.LEFT_OUT["management"])
        cables = [c for c in cables if out_of_band.isdisjoint((c.a.node, c.b.node))]
    if any(classes[end.node] != "host" for cable in cables for end in (cable.a, cable.b)):
        direct = dict.fromkeys(
            c for c in cables if classes[c.a.node] == classes[c.b.node] == "host"
        )
        for cable in direct:
            inventory.skip(cable, "from host to host, and only switches forward")
        cables = [cable for cable in cables if cable not in direct]
    cabled = {end.node for cable in cables for end in (cable.a, cable.b)}
    for name in classes:
        if name not in cabled:
            inventory.skip(name, left_out.get(name, "no cable joins it to the fabric"))
    if not cables:
        why = f" (left out {inventory.skipped[0]})" if inventory.skipped else ""
        raise inventory.error(None, f"it has no cables between two nodes{why}")
    if len(cables) > limits.DESCRIBED_LINKS:
        raise inventory.error(None, f"past the limit of {limits.DESCRIBED_LINKS:,} links")
    if guessed := sorted((name for name in cabled if not stated[name]), key=natural_key):
        named = guessed[0] + f" and {len(guessed) - 1:,} more" * (len(guessed) > 1)
        inventory.notes.append(f"host or switch was guessed for {named}; `roles` overrides that")
    if unnamed := sum(not end.port for cable in cables for end in (cable.a, cable.b)):
        inventory.notes.append(f"{unnamed:,} of the ports had no name, and were numbered")
    return classes, name_ports(cables, classes)


def _management_cables(
    others: list[Cable], classes: Mapping[str, str], inventory: Inventory
) -> list[Cable]:
    """The cables that were left out for their management ports or management devices."""
    cables = []
    for cable in inventory.cables:
        left_out = {classes[cable.a.node], classes[cable.b.node]} & roles.LEFT_OUT.keys()
        if left_out == {"management"} or (not left_out and has_management_port(cable)):
            cables.append(cable)
    cables = on_free_ports(cables, beside=others)
    return name_ports(others + cables, classes)[len(others) :] if cables else []


def _with_speeds(cables: list[Cable], spec: Import, notes: list[str]) -> list[Cabling]:
    """The cables at their real speeds, with 0 for a blank."""
    bare = [c.speed.number for c in cables if c.speed and not c.speed.unit_bps]
    unit = spec.speed_unit or likely_unit(max(bare, default=0))
    if bare and not spec.speed_unit:
        notes.append(f"speeds without a unit were read as {unit}/s; see `speed_unit`")
    return [
        Cabling(a, b, round(speed.number * (speed.unit_bps or RATE.units[unit])) if speed else 0)
        for a, b, speed, _ in cables
    ]


def _stated_networks(
    classes: Mapping[str, str], inventory: Inventory, spec: Import
) -> dict[str, str]:
    """The networks that the user gives, over the file's own if it names the back end as we do."""
    written = {n: found["network"] for n, found in inventory.devices.items() if "network" in found}
    stated = written if BACK_END in written.values() else {}
    stated |= _overrides(spec.networks, "networks", inventory)
    for pattern in spec.networks or ():
        if all(classes[name] == "host" for name in select(pattern, inventory.devices, "node")):
            cause = "a host may be on several networks, so name switches here"
            raise FieldError(cause, "networks", pattern)
    return stated


def _scaled(
    cables: list[Cabling], classes: Mapping[str, str], spec: Import
) -> tuple[list[Cabling], float]:
    """The cables at a lab's rates, and how many times slower those are."""
    speeds = [cable.rate_bps for cable in cables]
    if not any(speeds):
        rate_bps = spec.rate or round(RATE.parse(DEFAULT_RATE))
        return [cable._replace(rate_bps=rate_bps) for cable in cables], 1.0
    on_hosts = [speed for a, b, speed in cables if "host" in (classes[a.node], classes[b.node])]
    scale = choose_scale(speeds, max(on_hosts) if on_hosts else max(multimode(speeds)), spec.rate)
    return [cable._replace(rate_bps=round(cable.rate_bps / scale)) for cable in cables], scale


def _sorted_cabling(nodes: list[Node], cables: list[Cabling]) -> list[Cabling]:
    """Sort the cables, so that the file's order has no effect. Rails follow port names."""
    position = {node.name: number for number, node in enumerate(nodes)}
    plan = [
        Cabling(a, b, rate_bps) if position[a.node] < position[b.node] else Cabling(b, a, rate_bps)
        for a, b, rate_bps in cables
    ]
    hosts = {node.name for node in nodes if node.role == "host"}
    extra = labels.extra_ports([c for c in plan if c.a.node in hosts and c.b.node not in hosts])
    return sorted(plan, key=lambda c: (position[c.a.node], c.a in extra, natural_key(c.a.port)))


def _set_labels(fabric: Fabric, inventory: Inventory, spec: Import) -> None:
    found = {}
    for key, infer in (("pod", labels.pods), ("rail", labels.rails), ("plane", labels.planes)):
        written = {
            name: device_labels[key]
            for name, device_labels in inventory.devices.items()
            if key in device_labels and name in fabric.nodes
        }
        found[key] = labels.numbered(written) or ({} if fabric.is_mesh else infer(fabric))
        found[key] |= _overrides(getattr(spec, f"{key}s"), f"{key}s", inventory)
    found["pod"] = labels.host_pods(fabric, found["pod"]) | found["pod"]
    for name, node in fabric.nodes.items():
        pod, rail, plane = (values.get(name) for values in found.values())
        fabric.nodes[name] = replace(node, pod=pod, rail=rail, plane=plane)


def _overrides(
    by_pattern: Mapping[str, _Value] | None, key: str, inventory: Inventory
) -> dict[str, _Value]:
    values: dict[str, _Value] = {}
    for pattern, value in (by_pattern or {}).items():
        with at_field(key, pattern):
            values |= dict.fromkeys(select(pattern, inventory.devices, "node"), value)
    return values
