"""Reads NVIDIA Air's JSON: an export, whose `content` is the topology, or the topology alone."""

import json
import re

from testbed.errors import did_you_mean, quote
from testbed.fabric.graph import End
from testbed.fabric.importers.inventory import Inventory
from testbed.fabric.importers.readers import dot
from testbed.fabric.importers.readers.trees import (
    as_list,
    as_mapping,
    line_of,
    parse,
    text_of,
    texts_of,
)
from testbed.spec.cabling import json_as_yaml
from testbed.spec.document import Node

# The words that Air takes in place of a link's second end.
_OPEN_ENDS = {
    "unconnected": "an unconnected port",
    "outbound": "leads out of the simulation",
    "exit": "leads out of the simulation",
}
_OOB_NODE = re.compile(r"oob-mgmt-(?:switch|server)")  # Air adds these itself
_NETWORK_OS = re.compile(r"cumulus|sonic", re.IGNORECASE)


def read(text: str, inventory: Inventory) -> None:
    fields = _fields(text, inventory)
    if content := fields.get("content"):
        if isinstance(content.value, str) and not content.value.lstrip().startswith("{"):
            dot.read(content.value, inventory)
            return
        is_quoted = isinstance(content.value, str)
        fields = _fields(text_of(content), inventory) if is_quoted else as_mapping(content)
    if not (nodes := as_mapping(fields.get("nodes"))):
        raise inventory.error(None, "this seems to be NVIDIA Air's JSON, but it has no nodes")
    for name, node in nodes.items():
        inventory.add_device(name, line_of(node), _labels(node))
    for link in as_list(fields.get("links")):
        _read_link(link, nodes, inventory)


def _fields(text: str, inventory: Inventory) -> dict[str, Node]:
    return as_mapping(parse(json_as_yaml(text), inventory))


def _labels(node: Node) -> dict[str, str]:
    labels = texts_of(node)
    if (given := node.child("labels")) and isinstance(given.value, dict):
        labels |= texts_of(given)
    if "host" in (labels.get("model", "").lower(), labels.get("emulation_type", "").lower()):
        labels["role"] = "host"
    return labels | ({"software": "general"} if "ubuntu" in labels.get("os", "").lower() else {})


def _read_link(link: Node, nodes: dict[str, Node], inventory: Inventory) -> None:
    sides = link.value if isinstance(link.value, list) else []
    ends = [End(text_of(it.child("node")), text_of(it.child("interface"))) for it in sides]
    ends = [end for end in ends if all(end)]
    reasons = [_OPEN_ENDS[word] for word in map(text_of, sides) if word in _OPEN_ENDS]
    if len(sides) != 2 or not ends or len(ends) + len(reasons) != 2:
        expected = 'two ends, each with a "node" and an "interface", or one and "unconnected"'
        raise link.origin.error(f"{quote(json.dumps(link.plain()))} is not a link: give {expected}")
    for node, _ in ends:
        if node not in nodes and not _OOB_NODE.match(node):
            raise link.origin.error(f"there is no node {quote(node)}; {did_you_mean(node, nodes)}")
    if reasons:
        inventory.skip(ends[0], reasons[0])
    elif any(_is_management_port(end, nodes) for end in ends):
        inventory.skip(f"{ends[0]} to {ends[1]}", "a management port")
    else:
        inventory.add_cable(ends[0], ends[1], line_of(link), texts_of(sides[0]))


def _is_management_port(end: End, nodes: dict[str, Node]) -> bool:
    system = text_of(nodes[end.node].child("os")) if end.node in nodes else ""
    return end.port == "eth0" and bool(_NETWORK_OS.search(system))
