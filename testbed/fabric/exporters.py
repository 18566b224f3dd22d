"""Writes a fabric in other tools' formats.

Each file imports again as the same fabric, with its front end and storage networks. Management is
left out, since containerlab and NVIDIA Air make their own. Names are the user's text, so each
format escapes them to keep them from being read as code.
"""

import csv
import html
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import count
from xml.etree import ElementTree

from testbed.errors import InputError, quote
from testbed.fabric.graph import BACK_END, LABELS, Cabling, End, Fabric
from testbed.fabric.importers.network_names import MANAGEMENT
from testbed.fabric.importers.readers.containerlab import OUTSIDE
from testbed.fabric.importers.readers.sheets import BLANKS, FORMULA
from testbed.spec.units import RATE

_CONTAINER = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}")
_INTERFACE = re.compile(r"(?!(?:eth0|lo|all|default)$)[A-Za-z][A-Za-z0-9_.-]{0,14}")
_GRAPHVIZ_PORT = re.compile(r"[^:\\]+")  # after a colon, Graphviz expects a compass point
_PORTS_IN_A_ROW = 16


class _Plan:
    """What is exported: each node's labels and ports, and each cable with its real speed or 0."""

    def __init__(self, fabric: Fabric) -> None:
        others = [n for n in fabric.other_networks if n.name != MANAGEMENT and not fabric.is_slice]
        self.labels = {name: node.labels for name, node in fabric.nodes.items()}
        self.cables = [Cabling(*link.ends, fabric.speed_of(link)) for link in fabric.links]
        if others or fabric.has_stated_networks:
            for switch in fabric.nodes.keys() - fabric.hosts:
                self.labels[switch]["network"] = BACK_END
        for network in others:
            self.cables += network.cables
            for node in network.nodes:
                labels = self.labels.setdefault(node.name, node.labels)
                if node.name in network.switches:
                    labels |= node.labels | {"network": network.name}
        self.ports: dict[str, list[str]] = {name: [] for name in self.labels}
        for end in (end for a, b, _ in self.cables for end in (a, b)):
            self.ports[end.node].append(end.port)


def containerlab(fabric: Fabric) -> str:
    """Linux containers, cabled but not configured. An invalid name is kept in a label or `vars`."""
    plan = _Plan(fabric)
    nodes = _safe_names(plan.labels, _CONTAINER, "node", OUTSIDE)
    ports = {node: _safe_names(names, _INTERFACE, "eth") for node, names in plan.ports.items()}
    lines = ["name: fabric", "topology:", "  defaults: {kind: linux, image: alpine}", "  nodes:"]
    for name, own in plan.labels.items():
        labels = own | ({} if nodes[name] == name else {"testbed-name": name})
        lines.append(f"    {_yaml_quote(nodes[name])}: {{labels: {_yaml_mapping(labels)}}}")
    lines.append("  links:")
    for a, b, speed in plan.cables:
        ends = ", ".join(_yaml_quote(f"{nodes[node]}:{ports[node][port]}") for node, port in (a, b))
        values = {"speed": RATE.show(speed)} if speed else {}
        for side, (name, port) in zip("az", (a, b), strict=True):
            values |= {} if ports[name][port] == port else {f"testbed-port-{side}": port}
        lines.append(f"    - endpoints: [{ends}]")
        if values:  # the schema allows no `labels` on a link of this brief form
            lines.append(f"      vars: {_yaml_mapping(values)}")
    return "\n".join([*lines, ""])


def dot(fabric: Fabric) -> str:
    """A Graphviz cabling plan. The `function` attribute is for NVIDIA Air."""
    plan, lines = _Plan(fabric), ["graph fabric {"]
    for name, own in plan.labels.items():
        labels = {"function": "superspine" if own["role"] == "core" else own["role"]} | own
        drawing = f"shape=plain label=<{_port_table(name, plan.ports[name])}>"
        lines.append(f"  {_dot_quote(name)} [{_dot_attributes(labels)} {drawing}]")
    for a, b, speed in plan.cables:
        ends, attributes = [], {"speed": RATE.show(speed)} if speed else {}
        for side, (node, port) in (("tail", a), ("head", b)):
            if _GRAPHVIZ_PORT.fullmatch(port):
                ends.append(f"{_dot_quote(node)}:{_dot_quote(port)}")
            else:
                ends.append(_dot_quote(node))
                attributes[f"{side}label"] = port
        listed = f" [{_dot_attributes(attributes)}]" if attributes else ""
        lines.append(f"  {' -- '.join(ends)}{listed}")
    return "\n".join([*lines, "}", ""])


def _port_table(node: str, ports: Iterable[str]) -> str:
    """A node's label, with a cell for each port. Graphviz warns of a port that has none."""
    names = map(html.escape, filter(_GRAPHVIZ_PORT.fullmatch, ports))
    cells = [f'<td port="{name}">{name}</td>' for name in names]
    rows = ["".join(cells[n : n + _PORTS_IN_A_ROW]) for n in range(0, len(cells), _PORTS_IN_A_ROW)]
    span = max(1, min(len(cells), _PORTS_IN_A_ROW))
    title = f'<td colspan="{span}">{html.escape(node)}</td>'
    body = "".join(f"<tr>{row}</tr>" for row in (title, *rows))
    return f'<table border="0" cellborder="1" cellspacing="0">{body}</table>'


def graphml(fabric: Fabric) -> str:
    """GraphML with ports as edge data, since NetworkX and Gephi drop `port` elements."""
    plan = _Plan(fabric)
    root = ElementTree.Element("graphml", xmlns="http://graphml.graphdrawing.org/xmlns")
    keys = {
        "node": {"role": "string", **dict.fromkeys(LABELS, "int"), "network": "string"},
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

    for name, labels in plan.labels.items():
        add("node", labels, id=name)
    for a, b, speed in plan.cables:
        ports = {"source_port": a.port, "target_port": b.port}
        add("edge", {**ports, "speed_bps": speed} if speed else ports, source=a.node, target=b.node)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def table(fabric: Fabric) -> str:
    """A CSV with a row for each cable."""
    plan = _Plan(fabric)
    if len({name.casefold() for name in plan.labels}) < len(plan.labels):
        raise InputError("a table cannot tell apart nodes whose names differ only in case")
    used = {key for labels in plan.labels.values() for key in labels}
    keys = [key for key in ("role", *LABELS, "network") if key in used]

    def cells(end: End) -> Iterator[object]:
        for text in end:
            if text.lower() in BLANKS:
                raise InputError(f"in a table, the name {quote(text)} would read as a blank")
            yield "'" + text if FORMULA.match(text) else text
        yield from map(plan.labels[end.node].get, keys)

    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    fields = ["Node Name", "Port", *map(str.title, keys)]
    writer.writerow([*(f"{side}-{field}" for side in "AZ" for field in fields), "Speed"])
    for a, b, speed in plan.cables:
        writer.writerow([*cells(a), *cells(b), RATE.show(speed) if speed else ""])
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


def _yaml_quote(value: object) -> str:
    """Quote a value, escaping the `$NAME` and `{{ templates }}` that containerlab would expand."""
    return json.dumps(str(value), ensure_ascii=False).replace("$", r"\x24").replace("{", r"\x7b")


def _yaml_mapping(labels: Mapping[str, object]) -> str:
    return "{" + ", ".join(f"{key}: {_yaml_quote(value)}" for key, value in labels.items()) + "}"


def _dot_attributes(attributes: Mapping[str, object]) -> str:
    return " ".join(f"{key}={_dot_quote(value)}" for key, value in attributes.items())


def _dot_quote(value: object) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", str(value)) + '"'
