"""Reads a plan and what was seen of it, and brings both to the same names for comparison."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from testbed.errors import InputError
from testbed.fabric.differences import Cable, Differences, Observation, compare, merged
from testbed.fabric.generators import generate
from testbed.fabric.graph import End
from testbed.fabric.hostlist import natural_key, select
from testbed.fabric.importers import roles
from testbed.fabric.importers.assemble import assemble
from testbed.fabric.importers.cables import deduplicate
from testbed.fabric.importers.inventory import Inventory
from testbed.fabric.importers.readers import read_import, read_observations
from testbed.fabric.spellings import NodeNames, port_key, port_style
from testbed.spec.topology import Import, Topology
from testbed.text.wording import some_of


@dataclass(frozen=True)
class Survey:
    differences: Differences
    not_observed: list[str]
    """The plan's devices that did not list their own cables."""
    ports_not_compared: list[str]
    """The devices whose ports the plan names in another way, or not at all."""
    skipped: list[str]
    """What was seen and left out."""


@dataclass(frozen=True)
class _Plan:
    cables: list[Cable]
    left_out: set[str]
    aliases: dict[End, str]


def survey(topology: Topology, paths: Sequence[Path]) -> Survey:
    plan = _read_plan(topology)
    nodes = dict.fromkeys(end.node for cable in plan.cables for end in cable)
    inventories = read_observations(paths, nodes)
    seen, sightings = _renamed_as_planned(inventories, plan, NodeNames([*nodes, *plan.left_out]))
    every = [cable for cables in sightings for cable in cables]
    named = seen.observed or {end.node for cable in every for end in cable}
    if nodes.keys().isdisjoint(named):
        ours, theirs = (some_of(sorted(it, key=natural_key) or ["none"]) for it in (nodes, named))
        raise InputError(f"no device that was observed is in the plan: it has {ours}, not {theirs}")
    unlike = _with_unlike_port_names(plan, every)
    seen.cables = merged(_without_ports(cables, unlike) for cables in sightings)
    seen.unclear_ports |= {End(node, "") for node, _ in seen.unclear_ports if node in unlike}
    planned = [cable for cable in plan.cables if seen.management_ports.isdisjoint(cable)]
    return Survey(
        compare(_without_ports(planned, unlike), seen),
        sorted(nodes.keys() - seen.observed, key=natural_key),
        sorted(unlike, key=natural_key),
        [what for inventory in inventories for what in inventory.skipped],
    )


def _read_plan(topology: Topology) -> _Plan:
    """All of the plan's cables, whatever its slice. A port that it does not name is empty."""
    if not isinstance(topology, Import):
        fabric = generate(topology.model_copy(update={"slice": None}))
        ends = (link.ends for link in fabric.links)
        return _Plan(
            _without_ports([Cable(*pair) for pair in ends], fabric.invented_ports), set(), {}
        )
    inventory = read_import(topology)
    aliases = assemble(inventory, topology).aliases
    left_out = _left_out(inventory)
    for pattern, role in (topology.roles or {}).items():
        named = set(select(pattern, inventory.devices, "node"))
        left_out = left_out | named if role == "skip" else left_out - named
    return _Plan(_cables(inventory, left_out), left_out, aliases)


def _left_out(inventory: Inventory) -> set[str]:
    devices = inventory.devices.items()
    return {name for name, labels in devices if roles.stated_class(name, labels) in roles.LEFT_OUT}


def _cables(inventory: Inventory, left_out: set[str]) -> list[Cable]:
    kept = [
        it for it in inventory.cables if it.a.node not in left_out and it.b.node not in left_out
    ]
    return [Cable(cable.a, cable.b) for cable in deduplicate(kept, inventory)]


def _renamed_as_planned(
    inventories: Iterable[Inventory], plan: _Plan, nodes: NodeNames
) -> tuple[Observation, list[list[Cable]]]:
    """What was observed, and apart from that the cables of each inventory."""
    ends = [end for cable in plan.cables for end in cable]
    planned, exact = {end.node for end in ends}, set(ends)
    ports = {(end.node, port_key(plan.aliases.get(end, end.port))): end for end in ends}

    def node_name(name: str) -> str:
        return nodes.find(name) or nodes.find(name.replace(":", "_")) or name

    def renamed(end: End) -> End:
        end = End(node_name(end.node), end.port)
        return end if end in exact else ports.get((end.node, port_key(end.port)), end)

    seen, sightings = Observation(), []
    for inventory in inventories:
        left_out = {name for name in _left_out(inventory) if node_name(name) not in planned}
        left_out |= {name for name in inventory.devices if node_name(name) in plan.left_out}
        sure = _without_ports(_cables(inventory, left_out), inventory.assumed_ports)
        sightings.append([Cable(*sorted(map(renamed, cable))) for cable in sure])
        observed = inventory.devices if inventory.observed is None else inventory.observed
        seen.observed.update(map(node_name, observed))
        seen.nameless |= {name for name in inventory.nameless if not nodes.find(name)}
        seen.unclear_ports.update(map(renamed, inventory.unclear_ports))
        seen.management_ports.update(map(renamed, inventory.management_ports))
    return seen, sightings


def _with_unlike_port_names(plan: _Plan, seen: Iterable[Cable]) -> set[str]:
    """The devices with no port that is named in the plan's style, as `ib0` is not in `mlx5_0`'s."""
    styles: list[dict[str, set[str]]] = [defaultdict(set), defaultdict(set)]
    for of_node, cables in zip(styles, (plan.cables, seen), strict=True):
        for end in (end for cable in cables for end in cable):
            name = plan.aliases.get(end, end.port)
            of_node[end.node] |= {port_style(name)} - {""}
    planned, found = styles
    return {node for node in planned.keys() & found.keys() if planned[node].isdisjoint(found[node])}


def _without_ports(cables: Iterable[Cable], unnamed: Collection[str | End]) -> list[Cable]:
    """Empty the names of these ports, and of all the ports of these devices."""

    def blanked(end: End) -> End:
        return End(end.node, "") if end in unnamed or end.node in unnamed else end

    return [Cable(blanked(a), blanked(b)) for a, b in cables]
