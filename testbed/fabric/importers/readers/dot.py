"""Reads a Graphviz plan, as Cumulus PTM and NVIDIA Air use: `"leaf1":"swp1" -- "h1":"eth1"`.

pydot is no use here: it takes minutes over a large fabric, and forgets the lines.
"""

import re
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

from testbed.errors import InputError, quote
from testbed.fabric.graph import End
from testbed.fabric.importers.inventory import Cable, Inventory, Line, split_end
from testbed.fabric.importers.readers.segments import add_segment
from testbed.spec import limits

# A bare name may have dashes, dots and slashes, as people write them and Graphviz does not allow.
_TOKEN = re.compile(
    r"""(?:\s++|//.*+|\#.*+|/\*(?s:.*?)\*/)*+
    (?: "(?P<quoted>(?:[^"\\]++|\\(?s:.))*+)"
      | (?P<mark>--|->|[{}\[\];,=:+])
      | (?P<bare>(?:[\w.]++|-(?![->])|/(?![/*]))++)
      | (?P<html><)
      | (?P<end>\Z)
      | (?P<stray>.))""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r'\\(?:\n|(["\\]))')
_ANGLE = re.compile(r"[<>]")
_COMPASS = ("n", "ne", "e", "se", "s", "sw", "w", "nw", "c", "_")

_SUBNET = re.compile(r"(?:\d{1,3}(?:\.\d{1,3}){3}|[\da-f]{1,4}:[\da-f:]{1,40})/\d{1,3}", re.I)
_ADDRESS = re.compile(r"[\d.]*\.\d++(?:/\d++)?|[\da-f:]{0,40}::[\da-f:]*+(?:/\d++)?", re.I)
# A field of a record whose anchor is only a serial number, and whose text is the port's name.
_FIELD = re.compile(r"<((?:f|p|port)\d{1,4})> *+([A-Za-z][\w./:-]{0,60}\d) *+(?=[|}]|$)")

Attributes = dict[str, str]


class _Token(NamedTuple):
    kind: str
    text: str
    line: Line
    keyword: str
    """The token in lower case if it could be a keyword. Empty for quoted text."""


def read(text: str, inventory: Inventory) -> None:
    _Parser(_tokens(text, inventory), inventory).graph()
    _name_record_ports(inventory)
    if "outbound" in inventory.devices:  # Air's word for the world outside
        inventory.devices["outbound"].setdefault("role", "placeholder")
    _join_through_subnets(inventory)


def _name_record_ports(inventory: Inventory) -> None:
    """An edge to `leaf1:f0` ends at the field `<f0> swp1` of that node's label."""
    fields = {
        End(name, anchor): End(name, port)
        for name, labels in inventory.devices.items()
        for anchor, port in _FIELD.findall(labels.get("label", ""))
    }
    inventory.cables[:] = [
        cable._replace(a=fields.get(cable.a, cable.a), b=fields.get(cable.b, cable.b))
        for cable in inventory.cables
    ]


def _join_through_subnets(inventory: Inventory) -> None:
    """A box that is labelled with a prefix, or a bare point, is a wire and not a device."""
    boxes: dict[str, list[Cable]] = {
        name: []
        for name, labels in inventory.devices.items()
        if _SUBNET.fullmatch(labels.get("label", name).split("\\n")[0].strip())
        or labels.get("shape") == "point"
    }
    direct: list[Cable] = []
    for cable in inventory.cables:
        if cable.a.node in boxes and cable.b.node in boxes:
            raise inventory.error(cable.line, f"{cable} joins two subnets, and no device")
        boxes.get(cable.a.node, boxes.get(cable.b.node, direct)).append(cable)
    inventory.cables[:] = direct
    for name, spokes in boxes.items():
        del inventory.devices[name]
        if spokes:
            ends = [spoke.b if spoke.a.node == name else spoke.a for spoke in spokes]
            speed = next((spoke.speed for spoke in spokes if spoke.speed), None)
            add_segment(name, ends, spokes[0].line, inventory, speed)


def _tokens(text: str, inventory: Inventory) -> Iterator[_Token]:
    position, counted, number = 0, 0, 1
    while match := _TOKEN.match(text, position):
        kind, position = match.lastgroup or "", match.end()
        number += text.count("\n", counted, counted := match.start(kind))
        word, line = match[kind], Line(number)
        if kind == "html":
            position = _end_of_html(text, position)
            word = text[match.end() : position - 1]
        if kind == "stray" or position < 0:
            is_open = word in ('"', "/") or kind == "html"
            cause = "a string or a comment is never closed" if is_open else f"stray {quote(word)}"
            raise inventory.error(line, cause)
        keyword = word.lower() if kind in ("mark", "bare") else ""
        yield _Token(kind, _ESCAPE.sub(r"\1", word) if "\\" in word else word, line, keyword)


def _end_of_html(text: str, start: int) -> int:
    depth = 1
    for angle in _ANGLE.finditer(text, start):
        if not (depth := depth + (1 if angle[0] == "<" else -1)):
            return angle.end()
    return -1


def _port_in(attributes: Attributes, side: str) -> str:
    """The port that an edge's attributes give its tail or head. Drawings put addresses there."""
    if (port := attributes.get(f"{side}port", "")) and port not in _COMPASS:
        return port
    label = attributes.get(f"{side}label", "").split("\\n")[0].strip()
    return "" if _ADDRESS.fullmatch(label) else label


class _Parser:
    """Recursive descent, with a method for each rule of the DOT grammar."""

    def __init__(self, tokens: Iterator[_Token], inventory: Inventory) -> None:
        self._tokens, self._inventory = tokens, inventory
        self._next = next(tokens)
        self._strict, self._edges = False, 0
        self._joined: set[frozenset[End]] = set()

    def graph(self) -> None:
        self._strict = self._accept("strict")
        if not (self._accept("graph") or self._accept("digraph")):
            raise self._syntax_error('"graph"')
        self._block({"node": {}, "edge": {}, "graph": {}}, depth=0)
        self._accept(";")
        if self._next.kind != "end":
            raise self._syntax_error("the end of the file, after its one graph")

    def _block(self, outer: dict[str, Attributes], depth: int) -> list[End]:
        """Parse a graph or subgraph, and return the nodes that it mentions."""
        if depth > limits.NESTING:
            cause = f"nested deeper than the limit of {limits.NESTING}"
            raise self._inventory.error(self._next.line, cause)
        if not self._accept("{"):
            self._name()
            self._require("{")
        defaults, mentioned = dict(outer), dict[End, None]()
        while not self._accept("}"):
            if scope := next(filter(self._accept, defaults), None):
                defaults[scope] = defaults[scope] | self._attributes()
            elif not (self._accept(";") or self._accept(",")):
                mentioned |= {End(end.node, ""): None for end in self._statement(defaults, depth)}
        return list(mentioned)

    def _statement(self, defaults: dict[str, Attributes], depth: int) -> list[End]:
        line, groups = self._next.line, [self._operand(defaults, depth)]
        while self._accept("--") or self._accept("->"):
            groups.append(self._operand(defaults, depth))
        attributes = self._attributes()
        if len(groups) == 1:
            for end in groups[0]:
                self._inventory.add_device(end.node, line, attributes)
        for tails, heads in pairwise(groups):
            self._edges += len(tails) * len(heads)
            if self._edges > 2 * limits.DESCRIBED_LINKS:
                cause = f"past the limit of {limits.DESCRIBED_LINKS:,} links"
                raise self._inventory.error(line, cause)
            for tail, head in product(tails, heads):
                self._edge(tail, head, line, defaults["edge"] | attributes)
        return [end for group in groups for end in group]

    def _operand(self, defaults: dict[str, Attributes], depth: int) -> list[End]:
        if self._accept("subgraph") or self._next.keyword == "{":
            return self._block(defaults, depth + 1)
        line, name, port = self._next.line, self._name(), ""
        if self._accept("="):  # an attribute of the graph
            self._name()
            return []
        while self._accept(":"):
            is_compass = self._next.kind == "bare" and self._next.text in _COMPASS
            part = self._name()
            port = port if is_compass else f"{port}:{part}" if port else part
        if not port and name.count(":") == 1 and name not in self._inventory.devices:
            name, port = split_end(name)  # NetworkX and pydot quote node and port together
        is_new = name not in self._inventory.devices
        return [
            End(self._inventory.add_device(name, line, defaults["node"] if is_new else {}), port)
        ]

    def _edge(self, tail: End, head: End, line: Line, attributes: Attributes) -> None:
        if "invis" in attributes.get("style", ""):  # it only steers the layout
            return
        a, b = (
            End(node, port or _port_in(attributes, side))
            for side, (node, port) in (("tail", tail), ("head", head))
        )
        if not (self._strict and frozenset((a, b)) in self._joined):
            self._joined.add(frozenset((a, b)))
            self._inventory.add_cable(a, b, line, attributes)

    def _attributes(self) -> Attributes:
        attributes = {}
        while self._accept("["):
            while not self._accept("]"):
                key = self._name().lower()
                attributes[key] = self._name() if self._accept("=") else "true"
                _ = self._accept(",") or self._accept(";")
        return attributes

    def _name(self) -> str:
        parts: list[str] = []
        while not parts or self._accept("+"):
            if self._next.kind in ("mark", "end"):
                raise self._syntax_error("a name")
            parts.append(self._next.text)
            self._next = next(self._tokens)
        return "".join(parts)

    def _accept(self, word: str) -> bool:
        if found := self._next.keyword == word:
            self._next = next(self._tokens)
        return found

    def _require(self, word: str) -> None:
        if not self._accept(word):
            raise self._syntax_error(quote(word))

    def _syntax_error(self, what: str) -> InputError:
        if self._next.kind == "end":
            return self._inventory.error(
                self._next.line, 'the file is cut short of its closing "}"'
            )
        return self._inventory.error(
            self._next.line, f"expected {what}, not {quote(self._next.text)}"
        )
