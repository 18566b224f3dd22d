"""Reads another tool's YAML or JSON as a tree of values that know their lines."""

from testbed.fabric.importers.inventory import Inventory, Line
from testbed.spec import document, limits
from testbed.spec.document import Node, Origin


def parse(text: str, inventory: Inventory) -> Node:
    if len(text) > limits.CABLING_YAML_BYTES:
        most = limits.CABLING_YAML_BYTES >> 20
        raise inventory.error(None, f"larger than the limit of {most} MiB")
    return document.parse(text, Origin(inventory.source, line=1), large=len(text) > 1 << 16)


def as_mapping(node: Node | None) -> dict[str, Node]:
    if node is None or node.value is None:
        return {}
    if not isinstance(node.value, dict):
        raise node.origin.error("expected a mapping here; is the file cut short?")
    return node.value


def as_list(node: Node | None) -> list[Node]:
    if node is None or node.value is None:
        return []
    if not isinstance(node.value, list):
        raise node.origin.error("expected a list here")
    return node.value


def text_of(node: Node | None) -> str:
    return "" if node is None or isinstance(node.value, dict | list | None) else str(node.value)


def texts_of(node: Node | None) -> dict[str, str]:
    return {key: text_of(value) for key, value in as_mapping(node).items()}


def line_of(node: Node) -> Line:
    return Line(node.origin.line or 1)
