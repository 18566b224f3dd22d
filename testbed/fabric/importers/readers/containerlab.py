"""Reads a containerlab topology's nodes, labels and links. Its `exec` is never run."""

from testbed.errors import did_you_mean, quote
from testbed.fabric.graph import End
from testbed.fabric.importers.inventory import Inventory, Line, split_end
from testbed.fabric.importers.readers.trees import (
    as_list,
    as_mapping,
    line_of,
    parse,
    text_of,
    texts_of,
)
from testbed.spec.document import Node

# What an endpoint may name without there being such a node.
OUTSIDE = ("host", "mgmt-net", "macvlan")
_GENERAL_KINDS = ("", "linux", "ext-container", "generic_vm", "k8s-kind", "keysight_ixia-c-one")
_BRIDGES = ("bridge", "ovs-bridge")
_ONE_ENDED = ("host", "mgmt-net", "macvlan", "vxlan", "vxlan-stitch", "dummy")


def read(text: str, inventory: Inventory) -> None:
    _refuse_template(text, inventory)
    root = parse(text, inventory)
    topology = as_mapping(as_mapping(root).get("topology"))
    if not (nodes := as_mapping(topology.get("nodes"))):
        raise root.origin.error("there is no topology.nodes")
    labels = {name: _labels(node, topology) for name, node in nodes.items()}
    has_network_os = any(
        it["kind"].lower() not in _GENERAL_KINDS + _BRIDGES for it in labels.values()
    )
    names = {}
    for name, node_labels in labels.items():
        _refuse_variable(name, nodes[name])
        if node_labels["kind"] in _BRIDGES:
            node_labels["function"] = "switch"
        if not has_network_os:  # where every node is Linux, that is no hint of a host
            del node_labels["software"]
        names[name] = inventory.add_device(
            node_labels.get("testbed-name", name), line_of(nodes[name]), node_labels
        )
    for link in as_list(topology.get("links")):
        _read_link(link, names, inventory)


def _refuse_template(text: str, inventory: Inventory) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        if line.lstrip(" ").startswith("{{") and ("range " in line or "$" in line):
            cause = "this is a Go template, which is never run; import the file that it renders to"
            raise inventory.error(Line(number), cause)


def _refuse_variable(name: str, node: Node) -> None:
    if "$" in name or "{{" in name:
        cause = "has a variable, which is never filled in; import the file that it renders to"
        raise node.origin.error(f"{quote(name)} {cause}")


def _labels(node: Node, topology: dict[str, Node]) -> dict[str, str]:
    """A node's labels, with those inherited from its group, its kind and the defaults."""
    own, defaults = as_mapping(node), as_mapping(topology.get("defaults"))
    group = as_mapping(
        as_mapping(topology.get("groups")).get(text_of((defaults | own).get("group")))
    )
    kind = text_of((defaults | group | own).get("kind"))
    labels = {"software": "general" if kind.lower() in _GENERAL_KINDS else "network", "kind": kind}
    for layer in (defaults, as_mapping(as_mapping(topology.get("kinds")).get(kind)), group, own):
        labels |= {key: text_of(layer[key]) for key in ("group", "image") if key in layer}
        labels |= texts_of(layer.get("labels"))
    return labels | ({"role": "placeholder"} if kind == "host" else {})


def _read_link(link: Node, names: dict[str, str], inventory: Inventory) -> None:
    fields = as_mapping(link)
    if (kind := text_of(fields.get("type"))) in _ONE_ENDED and "endpoints" not in fields:
        near = _end(fields["endpoint"]) if "endpoint" in fields else line_of(link)
        inventory.skip(near, f"a {kind} link, which leads to no other node")
        return
    ends = list(map(_end, as_list(fields.get("endpoints"))))
    if len(ends) != 2 or not all(end.port for end in ends):
        raise link.origin.error('a link needs two endpoints, as in ["leaf1:eth1", "spine1:eth1"]')
    for end in ends:
        _refuse_variable(str(end), link)
        if end.node in names:
            continue
        if end.node not in OUTSIDE:
            hint = did_you_mean(end.node, names)
            raise link.origin.error(f"there is no node {quote(end.node)}; {hint}")
        where = "the management network" if end.node == "mgmt-net" else "the lab's own machine"
        inventory.skip(f"{ends[0]} to {ends[1]}", f"leads to {where}")
        return
    labels = texts_of(fields.get("vars")) | texts_of(fields.get("labels"))
    a, b = (
        End(names[end.node], labels.get(f"testbed-port-{side}", end.port))
        for side, end in zip("az", ends, strict=True)
    )
    inventory.add_cable(a, b, line_of(link), labels)


def _end(endpoint: Node) -> End:
    if isinstance(fields := endpoint.value, dict):
        return End(text_of(fields.get("node")), text_of(fields.get("interface")))
    return split_end(text_of(endpoint))
