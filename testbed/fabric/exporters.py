"""Writes a fabric in other tools' formats.

Each file imports again as the same fabric. Names are the user's text, so each format escapes them
to keep them from being read as code.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import count
from xml.etree import ElementTree

from testbed.errors import InputError, quote
from testbed.fabric.graph import LABELS, End, Fabric, Link
from testbed.fabric.importers.readers.containerlab import OUTSIDE
from testbed.fabric.importers.readers.sheets import BLANKS, FORMULA
from testbed.spec.units import RATE

_CONTAINER = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}")
_INTERFACE = re.compile(r"(?!(?:eth0|lo|all|default)$)[A-Za-z][A-Za-z0-9_.-]{0,14}")


def containerlab(fabric: Fabric) -> str:
    """Linux containers, cabled but not configured. An invalid name is kept in a label."""
    nodes = _safe_names(fabric.nodes, _CONTAINER, "node", OUTSIDE)
    ports = {
        node: _safe_names([port.name for port in node_ports], _INTERFACE, "eth")
        for node, node_ports in fabric.ports.items()
    }
    lines = ["name: fabric", "topology:", "  defaults: {kind: linux, image: alpine}", "  nodes:"]
    for name, node in fabric.nodes.items():
        labels = node.labels | ({} if nodes[name] == name else {"testbed-name": name})
        lines.append(f"    {_yaml_quote(nodes[name])}: {{labels: {_yaml_mapping(labels)}}}")
    lines.append("  links:")
    for link in fabric.links:
        ends = ", ".join(
            _yaml_quote(f"{nodes[node]}:{ports[node][port]}") for node, port in link.ends
        )
        labels = {"speed": _speed(fabric, link)}
        for side, (name, port) in zip("az", link.ends, strict=True):
            labels |= {} if ports[name][port] == port else {f"testbed-port-{side}": port}
        lines += [f"    - endpoints: [{ends}]", f"      labels: {_yaml_mapping(labels)}"]
    return "\n".join([*lines, ""])


def dot(fabric: Fabric) -> str:
    """A Graphviz cabling plan. The `function` attribute is for NVIDIA Air."""
    lines = ["graph fabric {"]
    for name, node in fabric.nodes.items():
        labels = {"function": "superspine" if node.role == "core" else node.role} | node.labels
        lines.append(
            f"  {_dot_quote(name)} [{' '.join(f'{k}={_dot_quote(v)}' for k, v in labels.items())}]"
        )
    for link in fabric.links:
        ends = " -- ".join(f"{_dot_quote(node)}:{_dot_quote(port)}" for node, port in link.ends)
        lines.append(f"  {ends} [speed={_dot_quote(_speed(fabric, link))}]")
    return "\n".join([*lines, "}", ""])


def graphml(fabric: Fabric) -> str:
    """GraphML with ports as edge data, since NetworkX and Gephi drop `port` elements."""
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    keys = {
        "node": {"role": "string"} | dict.fromkeys(LABELS, "int"),
        "edge": {"source_port": "string", "target_port": "string", "speed_bps": "long"},
    }
    for owner, types in keys.items():
        for key, kind in types.items():
            declared = {"id": key, "for": owner, "attr.name": key, "attr.type": kind}
            ElementTree.SubElement(root, "key", declared)
    graph = ElementTree.SubElement(root, "graph", edgedefault="undirected")

    def add(tag: str, data: Mapping[str, object], **attributes: str) -> None:
        element = ElementTree.SubElement(graph, tag, attributes)
        for key, value in data.items():
            ElementTree.SubElement(element, "data", key=key).text = str(value)

    for name, node in fabric.nodes.items():
        add("node", node.labels, id=name)
    for link in fabric.links:
        a, b = link.ends
        data = {"source_port": a.port, "target_port": b.port, "speed_bps": fabric.speed_of(link)}
        add("edge", data, source=a.node, target=b.node)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def table(fabric: Fabric) -> str:
    """A CSV with a row for each cable."""
    if len({name.casefold() for name in fabric.nodes}) < len(fabric.nodes):
        raise InputError("a table cannot tell apart nodes whose names differ only in case")
    labels = [
        key for key in ("role", *LABELS) if any(key in n.labels for n in fabric.nodes.values())
    ]

    def cells(end: End) -> Iterator[object]:
        for text in end:
            if text.lower() in BLANKS:
                raise InputError(f"in a table, the name {quote(text)} would read as a blank")
            yield "'" + text if FORMULA.match(text) else text
        yield from (getattr(fabric.nodes[end.node], key) for key in labels)

    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    fields = ["Node Name", "Port", *map(str.title, labels)]
    writer.writerow([*(f"{side}-{field}" for side in "AZ" for field in fields), "Speed"])
    for link in fabric.links:
        writer.writerow([*cells(link.ends[0]), *cells(link.ends[1]), _speed(fabric, link)])
    return text.getvalue()


EXPORTERS: dict[str, Callable[[Fabric], str]] = {
    "containerlab": containerlab,
    "dot": dot,
    "graphml": graphml,
    "csv": table,
}


def _safe_names(
    names: Collection[str], usable: re.Pattern[str], stem: str, reserved: Iterable[str] = ()
) -> dict[str, str]:
    """Map each name to itself if the format allows it, and otherwise to a numbered stand-in."""
    kept = set(filter(usable.fullmatch, names)).difference(reserved)
    spare = (name for number in count(1) if (name := f"{stem}{number}") not in kept)
    return {name: name if name in kept else next(spare) for name in names}


def _speed(fabric: Fabric, link: Link) -> str:
    return RATE.show(fabric.speed_of(link))


def _yaml_quote(value: object) -> str:
    """Quote a value, escaping the `$NAME` and `{{ templates }}` that containerlab would expand."""
    return json.dumps(str(value), ensure_ascii=False).replace("$", r"\x24").replace("{", r"\x7b")


def _yaml_mapping(labels: Mapping[str, object]) -> str:
    return "{" + ", ".join(f"{key}: {_yaml_quote(value)}" for key, value in labels.items()) + "}"


def _dot_quote(value: object) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", str(value)) + '"'
