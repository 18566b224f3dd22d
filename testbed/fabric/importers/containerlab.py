"""Reads a containerlab topology's nodes, labels and links. Its `exec` is never run."""

from testbed.errors import did_you_mean, quote
from testbed.fabric.graph import End
from testbed.fabric.importers.inventory import Inventory, Line, split_end
from testbed.spec import document, limits
from testbed.spec.document import Node, Origin

# What an endpoint may name without there being such a node.
OUTSIDE = ("host", "mgmt-net", "macvlan")
_GENERAL_KINDS = ("", "linux", "ext-container", "generic_vm", "k8s-kind", "keysight_ixia-c-one")


def read(text: str, inventory: Inventory) -> None:
    if len(text) > limits.CABLING_YAML_BYTES:
        raise inventory.error(
            None, f"larger than the limit of {limits.CABLING_YAML_BYTES >> 20} MiB"
        )
    _refuse_template(text, inventory)
    root = document.parse(text, Origin(inventory.source, line=1), large=len(text) > 1 << 16)
    topology = _mapping(_mapping(root).get("topology"))
    if not (nodes := _mapping(topology.get("nodes"))):
        raise root.origin.error("there is no topology.nodes")
    labels = {name: _labels(node, topology) for name, node in nodes.items()}
    has_network_os = any(node_labels["software"] == "network" for node_labels in labels.values())
    names = {}
    for name, node_labels in labels.items():
        if not has_network_os:  # where every node is Linux, that is no hint of a host
            del node_labels["software"]
        names[name] = inventory.add_device(
            node_labels.get("testbed-name", name), _line(nodes[name]), node_labels
        )
    for link in _items(topology.get("links")):
        _read_link(link, names, inventory)


def _refuse_template(text: str, inventory: Inventory) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        if line.lstrip(" ").startswith("{{") and ("range " in line or "$" in line):
            cause = "this is a Go template, which is never run; import the file that it renders to"
            raise inventory.error(Line(number), cause)


def _labels(node: Node, topology: dict[str, Node]) -> dict[str, str]:
    """A node's labels, with those inherited from its group, its kind and the defaults."""
    own, defaults = _mapping(node), _mapping(topology.get("defaults"))
    group = _mapping(_mapping(topology.get("groups")).get(_text((defaults | own).get("group"))))
    kind = _text((defaults | group | own).get("kind"))
    labels = {"software": "general" if kind.lower() in _GENERAL_KINDS else "network", "kind": kind}
    for layer in (defaults, _mapping(_mapping(topology.get("kinds")).get(kind)), group, own):
        labels |= {key: _text(layer[key]) for key in ("group", "image") if key in layer}
        labels |= _texts(layer.get("labels"))
    return labels | ({"role": "placeholder"} if kind == "host" else {})


def _read_link(link: Node, names: dict[str, str], inventory: Inventory) -> None:
    fields = _mapping(link)
    if (kind := _text(fields.get("type")) or "veth") != "veth" and "endpoints" not in fields:
        near = _end(fields["endpoint"]) if "endpoint" in fields else _line(link)
        inventory.skip(near, f"a {kind} link, which leads to no other node")
        return
    ends = list(map(_end, _items(fields.get("endpoints"))))
    if len(ends) != 2 or not all(end.port for end in ends):
        raise link.origin.error('a link needs two endpoints, as in ["leaf1:eth1", "spine1:eth1"]')
    for end in ends:
        if end.node in names:
            continue
        if end.node not in OUTSIDE:
            hint = did_you_mean(end.node, names)
            raise link.origin.error(f"there is no node {quote(end.node)}; {hint}")
        where = "the management network" if end.node == "mgmt-net" else "the lab's own machine"
        inventory.skip(f"{ends[0]} to {ends[1]}", f"leads to {where}")
        return
    labels = _texts(fields.get("vars")) | _texts(fields.get("labels"))
    a, b = (
        End(names[end.node], labels.get(f"testbed-port-{side}", end.port))
        for side, end in zip("az", ends, strict=True)
    )
    inventory.add_cable(a, b, _line(link), labels)


def _end(endpoint: Node) -> End:
    if isinstance(fields := endpoint.value, dict):
        return End(_text(fields.get("node")), _text(fields.get("interface")))
    return split_end(_text(endpoint))


def _mapping(node: Node | None) -> dict[str, Node]:
    if node is None or node.value is None:
        return {}
    if not isinstance(node.value, dict):
        raise node.origin.error("expected a mapping here; is the file cut short?")
    return node.value


def _items(node: Node | None) -> list[Node]:
    if node is None or node.value is None:
        return []
    if not isinstance(node.value, list):
        raise node.origin.error("expected a list here")
    return node.value


def _text(node: Node | None) -> str:
    return "" if node is None or isinstance(node.value, dict | list | None) else str(node.value)


def _texts(node: Node | None) -> dict[str, str]:
    return {key: _text(value) for key, value in _mapping(node).items()}


def _line(node: Node) -> Line:
    return Line(node.origin.line or 1)
