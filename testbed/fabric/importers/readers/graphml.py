"""Reads GraphML, as NetworkX, yEd, Gephi and the Topology Zoo write it.

NetworkX's own reader drops the standard's ports, and expands entities without limit.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl, Locator

from defusedxml import DefusedXmlException, sax

from testbed.errors import quote
from testbed.fabric.graph import End
from testbed.fabric.importers.inventory import Inventory, Line
from testbed.fabric.importers.placeholders import NOT_VALUES
from testbed.spec import limits

_MAX_KEYS = 256
_NAMES = ("hostname", "name", "label")
_PORTS = (
    ("sourceport", "srcport", "sourceinterface", "localport", "aport", "porta", "port1"),
    ("targetport", "dstport", "targetinterface", "remoteport", "zport", "portb", "port2"),
)


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str]
    line: Line
    data: dict[str, str] = field(default_factory=dict)
    text: list[str] = field(default_factory=list)


def read(text: str, inventory: Inventory) -> None:
    handler = _Handler(inventory)
    try:
        # It is decoded already, whatever it declares.
        sax.parseString(re.sub(r"\A(\s*)<\?xml.*?\?>", r"\1", text).encode(), handler)
    except SAXParseException as error:
        cause = f"not valid XML, or cut short: {error.getMessage()}"
        raise inventory.error(Line(error.getLineNumber() or 1), cause) from None
    except DefusedXmlException:
        raise inventory.error(handler.line, "it declares entities, which are refused") from None
    names = _add_nodes(handler.found["node"], inventory)
    for edge in handler.found["edge"]:
        given = {re.sub(r"[-_ ]", "", k): v for k, v in (edge.data | edge.attributes).items()}
        ends = []
        for side, keys in zip(("source", "target"), _PORTS, strict=True):
            if (node := given.get(side, "")) not in names:
                raise inventory.error(edge.line, f"the edge's {side} {quote(node)} is not a node")
            ends.append(End(names[node], next(filter(None, map(given.get, keys)), "")))
        inventory.add_cable(ends[0], ends[1], edge.line, edge.data)


def _add_nodes(nodes: list[_Element], inventory: Inventory) -> dict[str, str]:
    """Add the nodes and return their names by id. A node's label is its name if unique."""
    ids = [node.attributes.get("id", "") for node in nodes]
    labels = [" ".join(next(filter(None, map(n.data.get, _NAMES)), "").split()) for n in nodes]
    uses = Counter(name for pair in zip(ids, labels, strict=True) for name in set(pair))
    names: dict[str, str] = {}
    for node, key, label in zip(nodes, ids, labels, strict=True):
        if key in names:
            raise inventory.error(node.line, f"two nodes have the id {quote(key)}")
        name = label if label and uses[label] == 1 and label.lower() not in NOT_VALUES else key
        names[key] = inventory.add_device(name, node.line, {"group": label} | node.data)
    return names


class _Handler(ContentHandler):
    """Collects nodes and edges, each with its data under the keys' names."""

    def __init__(self, inventory: Inventory) -> None:
        super().__init__()
        self.found: dict[str, list[_Element]] = {"node": [], "edge": []}
        self._inventory, self._locator = inventory, Locator()
        self._open = [_Element("", {}, Line(1))]
        self._keys: dict[str, _Element] = {}
        self._defaults: dict[str, dict[str, str]] = {tag: {} for tag in self.found}

    @property
    def line(self) -> Line:
        return Line(self._locator.getLineNumber() or 1)

    def setDocumentLocator(self, locator: Locator) -> None:  # noqa: N802
        self._locator = locator

    def startElement(self, name: str, attrs: AttributesImpl) -> None:  # noqa: N802
        self._open.append(
            element := _Element(name.rpartition(":")[2], dict(attrs.items()), self.line)
        )
        if len(self._open) > 2 * limits.NESTING:
            raise self._error(f"nested deeper than the limit of {2 * limits.NESTING}")
        if element.tag == "hyperedge":
            raise self._error("a hyperedge is not a cable")
        if element.tag == "key":
            if len(self._keys) >= _MAX_KEYS:
                raise self._error(f"past the limit of {_MAX_KEYS} keys")
            self._keys[element.attributes.get("id", "")] = element
        if element.tag in self.found:
            if len(self.found[element.tag]) >= 2 * limits.DESCRIBED_LINKS:
                raise self._error(f"past the limit of {limits.DESCRIBED_LINKS:,} {element.tag}s")
            self.found[element.tag].append(element)

    def characters(self, content: str) -> None:
        self._open[-1].text.append(content)

    def endElement(self, name: str) -> None:  # noqa: N802
        element = self._open.pop()
        owner = next((e for e in reversed(self._open) if e.tag in ("node", "edge", "key")), None)
        if element.tag in self.found:
            element.data = self._defaults[element.tag] | element.data
        elif element.tag == "key":
            for tag, defaults in self._defaults.items():
                if element.attributes.get("for", "all") in (tag, "all"):
                    defaults |= element.data
        elif owner and (text := "".join(element.text).strip()):
            if element.tag == "NodeLabel":  # yEd's
                owner.data.setdefault("label", text)
            elif element.tag in ("data", "default"):
                key_id = element.attributes.get("key") or owner.attributes.get("id", "")
                declared = self._keys[key_id].attributes if key_id in self._keys else {}
                owner.data[declared.get("attr.name", key_id).lower()] = text

    def _error(self, cause: str) -> Exception:
        return self._inventory.error(self.line, cause)
