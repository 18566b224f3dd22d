"""Turns an inventory into a fabric, recording whatever is left out or assumed."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from testbed.errors import at_field, quote
from testbed.fabric.graph import Cabling, End, Fabric, Node
from testbed.fabric.hostlist import natural_key, select
from testbed.fabric.importers import labels, roles
from testbed.fabric.importers.cables import deduplicate, name_ports
from testbed.fabric.importers.inventory import Cable, Inventory
from testbed.fabric.importers.speeds import choose_scale, likely_unit
from testbed.spec import limits
from testbed.spec.topology import DEFAULT_RATE, Import
from testbed.spec.units import RATE

_Value = TypeVar("_Value")


def assemble(inventory: Inventory, spec: Import) -> Fabric:
    _rename_colons(inventory)
    classes, cables = _classify(inventory, spec)
    neighbours = defaultdict(set)
    for a, b, *_ in cables:
        neighbours[a.node].add(b.node)
        neighbours[b.node].add(a.node)
    nodes = [Node(name, role) for name, role in roles.assign_tiers(classes, neighbours).items()]
    nodes.sort(key=lambda node: (node.tier, natural_key(node.name)))
    speeds, scale = _speeds(cables, classes, inventory, spec)
    plan = _sorted_cabling(nodes, cables, [round(speed / scale) for speed in speeds])
    width = labels.ports_per_nic(
        [c for c in plan if classes[c.a.node] == "host" != classes[c.b.node]]
    )
    fabric = Fabric(nodes, plan, mtu=spec.mtu, round_trip_ns=spec.round_trip, ports_per_nic=width)
    _set_labels(fabric, inventory, spec)
    fabric.skipped, fabric.notes, fabric.scale = inventory.skipped, inventory.notes, scale
    written = {end for cable in inventory.cables for end in (cable.a, cable.b)}
    fabric.invented_ports = frozenset(end for link in fabric.links for end in link.ends) - written
    fabric.aliases = {  # EOS in a container is cabled by its Linux names
        end: "Ethernet" + end.port.removeprefix("eth")
        for link in fabric.links
        for end in link.ends
        if "ceos" in inventory.devices[end.node].get("kind", "") and end.port.startswith("eth")
    }
    return fabric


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
    stated |= _overrides(spec.roles, "roles", inventory)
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


def _speeds(
    cables: list[Cable], classes: Mapping[str, str], inventory: Inventory, spec: Import
) -> tuple[list[int], float]:
    """Each cable's real speed, and how many times slower the lab runs it."""
    bare = [c.speed.number for c in cables if c.speed and not c.speed.unit_bps]
    unit = spec.speed_unit or likely_unit(max(bare, default=0))
    if bare and not spec.speed_unit:
        inventory.notes.append(f"speeds without a unit were read as {unit}/s; see `speed_unit`")
    given = [
        c.speed and round(c.speed.number * (c.speed.unit_bps or RATE.units[unit])) for c in cables
    ]
    if not (known := Counter(filter(None, given))):
        return [spec.rate or round(RATE.parse(DEFAULT_RATE))] * len(cables), 1.0
    usual = max(known, key=lambda speed: (known[speed], speed))
    if missing := len(cables) - known.total():
        inventory.notes.append(
            f"{missing:,} of the cables had no speed, and got {RATE.show(usual)}"
        )
    speeds = [speed or usual for speed in given]
    on_hosts = (s for s, c in zip(speeds, cables, strict=True) if "host" in _classes_of(c, classes))
    with inventory.at(None):
        return speeds, choose_scale(speeds, max(on_hosts, default=usual), spec.rate)


def _classes_of(cable: Cable, classes: Mapping[str, str]) -> tuple[str, str]:
    return classes[cable.a.node], classes[cable.b.node]


def _sorted_cabling(nodes: list[Node], cables: list[Cable], rates_bps: list[int]) -> list[Cabling]:
    """Sort the cables, so that the file's order has no effect. Rails follow port names."""
    position = {node.name: number for number, node in enumerate(nodes)}
    plan = [
        Cabling(a, b, rate_bps) if position[a.node] < position[b.node] else Cabling(b, a, rate_bps)
        for (a, b, *_), rate_bps in zip(cables, rates_bps, strict=True)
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
            if key in device_labels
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
