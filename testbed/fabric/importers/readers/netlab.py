"""Reads a netlab topology's own nodes and links. What netlab would generate is refused.

netlab names the ports by rules of each device, so they are known only where `ifname` gives them.
"""

from collections.abc import Iterator

from testbed.errors import did_you_mean, quote
from testbed.fabric.graph import End
from testbed.fabric.importers.inventory import Inventory
from testbed.fabric.importers.readers.segments import add_segment
from testbed.fabric.importers.readers.trees import as_list, as_mapping, line_of, parse, text_of
from testbed.spec import limits
from testbed.spec.document import Node

_GENERATING_PLUGINS = ("fabric", "node.clone", "repeater", "kind")
_RUN_NETLAB = "needs netlab to expand it; run `netlab create -p clab`, and import its clab.yml"
_VIRTUAL_LINKS = ("loopback", "tunnel", "vlan_member")
# The attributes of a link that may hold a mapping or nothing, as a node on it does.
_LINK_SECTIONS = (
    "prefix ra tc bfd bgp dhcp eigrp evpn gateway isis lag mpls ospf ripv2 routing sr srv6 stp "
    "vlan vrf vxlan bonding tunnel firewall clab libvirt graph d2 services"
)

Fields = dict[str, Node]


def read(text: str, inventory: Inventory) -> None:
    top = _fields(parse(text, inventory))
    _refuse_generated(top)
    nodes = _nodes(top)
    _add_nodes(nodes, top, inventory)
    declared = _at(top, "defaults", "attributes", "link") or _at(top, "defaults", "link_attr")
    attributes = {*_LINK_SECTIONS.split(), *_names(declared)}
    lists = [top.get("links")] + [
        _fields(section).get("links")
        for key in ("vlans", "vrfs")
        for section in _fields(top.get(key)).values()
    ]
    links = (link for listed in lists for link in _links(listed))
    for number, link in enumerate(links, 1):
        fields = _fields(link) if isinstance(link.value, dict) else {}
        ends = _ends(link, fields, nodes, attributes)
        if (kind := text_of(fields.get("type"))) in _VIRTUAL_LINKS or "tunnel" in fields:
            inventory.skip(line_of(link), f"a {kind or 'tunnel'}, which is no cable")
        else:
            add_segment(f"bridge-{number}", ends, line_of(link), inventory)
    if "bandwidth" in text:
        inventory.notes.append("netlab's bandwidth only sets a metric, and is not carried over")


def _fields(node: Node | None) -> Fields:
    """A mapping's fields. netlab reads the key `a.b` as `b` within `a`."""
    fields: Fields = {}
    for key, value in as_mapping(node).items():
        first, _, rest = key.partition(".")
        inner = Node({rest: value}, value.origin) if rest else value
        if first in fields and fields[first].value is not None:
            inner = Node(as_mapping(fields[first]) | as_mapping(inner), value.origin)
        fields[first] = inner
    return fields


def _at(fields: Fields, *path: str) -> Node | None:
    node = fields.get(path[0])
    if node is None or len(path) == 1:
        return node
    return _at(_fields(node), *path[1:]) if isinstance(node.value, dict) else None


def _names(node: Node | None) -> list[str]:
    """The names in a list, the keys of a mapping, or a name alone."""
    if node and isinstance(node.value, dict | list):
        return [item if isinstance(item, str) else text_of(item) for item in node.value]
    return [text_of(node)] if text_of(node) else []


def _refuse_generated(top: Fields) -> None:
    for plugin in _names(top.get("plugin")):
        if plugin in _GENERATING_PLUGINS:
            raise top["plugin"].origin.error(f"netlab's plugin {quote(plugin)} {_RUN_NETLAB}")
    for fields in (top, *(_fields(top[k]) for k in ("nodes", "links") if _is_mapping(top.get(k)))):
        for key in ("components", "fabric", "_include") if fields is top else ("_include",):
            if key in fields:
                raise fields[key].origin.error(f"{quote(key)} {_RUN_NETLAB}")


def _is_mapping(node: Node | None) -> bool:
    return node is not None and isinstance(node.value, dict)


def _nodes(top: Fields) -> dict[str, Node]:
    if _is_mapping(listed := top.get("nodes")):
        return _fields(listed)
    return {
        text_of(item.child("name") or item): item if _is_mapping(item) else Node(None, item.origin)
        for item in as_list(listed)
    }


def _add_nodes(nodes: dict[str, Node], top: Fields, inventory: Inventory) -> None:
    """Add the nodes with what their groups give them. A group may create its members."""
    groups = _fields(top.get("groups"))
    creates_all = groups.get("_auto_create") or _at(top, "defaults", "groups", "_auto_create")
    inherited: dict[str, dict[str, str]] = {}
    for name, group in groups.items():
        fields = _fields(group) if _is_mapping(group) else {"members": group}
        if name.startswith("_") or text_of(fields.get("type")) not in ("", "node"):
            continue
        creates = any(flag and flag.value for flag in (creates_all, fields.get("_auto_create")))
        for member in _names(fields.get("members")):
            if creates and member not in groups:
                nodes.setdefault(member, Node(None, group.origin))
            inherited[member] = {"group": name} | inherited.get(member, {}) | _hints(fields)
    default = {"os": text_of(_at(top, "defaults", "device"))}
    labels = {n: default | inherited.get(n, {}) | _hints(_fields(it)) for n, it in nodes.items()}
    if not labels:
        raise inventory.error(None, "this seems to be a netlab topology, but it has no nodes")
    is_mixed = any(hints["os"] != "linux" for hints in labels.values())
    for name, hints in labels.items():
        if is_mixed:  # where every node is Linux, that is no hint of a host
            hints.setdefault(
                *(("role", "host") if hints["os"] == "linux" else ("software", "network"))
            )
        inventory.add_device(name, line_of(nodes[name]), hints)


def _hints(fields: Fields) -> dict[str, str]:
    found = {"os": text_of(fields.get("device")), "role": text_of(fields.get("role"))}
    return {key: text for key, text in found.items() if text}


def _links(listed: Node | None, depth: int = 0) -> Iterator[Node]:
    """Each link in a list or in a mapping of lists, with the members of groups and bundles."""
    if listed is None or listed.value is None:
        return
    if depth > limits.NESTING:
        raise listed.origin.error(f"nested deeper than the limit of {limits.NESTING}")
    if isinstance(listed.value, dict):
        for part in listed.value.values():
            yield from _links(part, depth + 1)
        return
    for link in listed.value if isinstance(listed.value, list) else [listed]:
        fields = _fields(link) if _is_mapping(link) else {}
        if "disable" in fields and fields["disable"].value is True:
            continue
        if members := fields.get("members") or _at(fields, "lag", "members"):
            shared = {key: fields[key] for key in ("type", "tunnel") if key in fields}
            for member in _links(members, depth + 1):
                yield Node(shared | _as_fields(member), member.origin) if shared else member
        else:
            yield link


def _as_fields(link: Node) -> Fields:
    """A link in its long form."""
    if isinstance(link.value, dict):
        return link.value
    if isinstance(link.value, list):
        return {"interfaces": link}
    names = [Node(name.strip(), link.origin) for name in text_of(link).split("-")]
    return {"interfaces": Node(names, link.origin)}


def _ends(link: Node, fields: Fields, nodes: dict[str, Node], attributes: set[str]) -> list[End]:
    if listed := _as_fields(link).get("interfaces"):
        ports = [(text_of(item.child("node") or item), item) for item in as_list(listed)]
    else:
        ports = [
            (key, value)
            for key, value in fields.items()
            if key in nodes or (key not in attributes and isinstance(value.value, dict | None))
        ]
    for name, _ in ports:
        if name not in nodes:
            hint = did_you_mean(name, nodes)
            raise link.origin.error(f"a link names {quote(name)}, which is no node; {hint}")
    if not ports:
        raise link.origin.error(f"as a link of netlab's, {quote(link.plain())} names no node")
    return [End(name, text_of(port.child("ifname"))) for name, port in ports]
