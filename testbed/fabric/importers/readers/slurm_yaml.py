"""Reads Slurm's `topology.yaml`. Of the topologies that it lists, only a tree has cables."""

from testbed.errors import did_you_mean, quote
from testbed.fabric.importers.inventory import Inventory
from testbed.fabric.importers.readers.slurm import Switch, add_tree
from testbed.fabric.importers.readers.trees import as_list, as_mapping, line_of, parse, text_of
from testbed.spec.document import Node
from testbed.text.wording import some_of

_TYPES = ("tree", "block", "flat", "ring", "torus3d")
_KEYS = ("switch", "children", "nodes")


def read(text: str, inventory: Inventory) -> None:
    topologies = as_list(parse(text, inventory))
    chosen = _choose(topologies, inventory)
    for other in topologies:
        if other is not chosen:
            inventory.skip(f"topology {_describe(other)}", f"{_name(chosen)} is read instead")
    switches = as_list(as_mapping(as_mapping(chosen)["tree"]).get("switches"))
    tree = list(map(_switch, switches))
    add_tree(tree, inventory)
    if bare := [switch.name for switch in tree if not (switch.switches or switch.nodes)]:
        inventory.notes.append(f"the file lists nothing below {some_of(bare, 'or')}")


def _choose(topologies: list[Node], inventory: Inventory) -> Node:
    """The cluster's default if that is a tree, or else the only tree."""
    trees = [topology for topology in topologies if _type(topology) == "tree"]
    flags = ((it, text_of(it.child("cluster_default")).lower()) for it in topologies)
    default = next((it for it, flag in flags if flag in ("true", "yes")), None)
    if default and _type(default) == "tree":
        return default
    if len(trees) == 1:
        return trees[0]
    if trees:
        cause = f"{some_of(list(map(_name, trees)))} are trees, and none is the cluster_default"
        raise inventory.error(None, f"{cause}; mark one, or remove the others")
    listed = some_of(list(map(_describe, topologies)) or ["no topology"])
    raise inventory.error(None, f"this topology.yaml of Slurm has {listed}; only a tree has cables")


def _type(topology: Node) -> str:
    fields = as_mapping(topology)
    given = [kind for kind in _TYPES if kind in fields and fields[kind].value is not False]
    if len(given) != 1:
        raise topology.origin.error(f"{_name(topology)} needs one of {some_of(_TYPES, 'or', 5)}")
    return given[0]


def _name(topology: Node) -> str:
    return quote(text_of(topology.child("topology")))


def _describe(topology: Node) -> str:
    return f"{_name(topology)} ({_type(topology)})"


def _switch(entry: Node) -> Switch:
    fields = as_mapping(entry)
    for key, value in fields.items():
        if key not in _KEYS:
            raise value.origin.error(f"unknown key {quote(key)}; {did_you_mean(key, _KEYS)}")
    children, nodes = (_host_list(fields.get(key)) for key in ("children", "nodes"))
    if children and nodes:
        raise entry.origin.error("a switch has either children or nodes")
    return Switch(text_of(fields.get("switch")), children, nodes, line_of(entry))


def _host_list(node: Node | None) -> str:
    if node and isinstance(node.value, list | dict):
        return ",".join(map(text_of, as_list(node)))
    return text_of(node)
