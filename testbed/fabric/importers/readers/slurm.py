"""Reads Slurm's `topology.conf` or `scontrol show topology`, which give no ports or speeds."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from testbed.errors import did_you_mean, quote
from testbed.fabric.graph import End
from testbed.fabric.hostlist import expand
from testbed.fabric.importers.inventory import Inventory, Line, numbered_lines

_KEYS = ("SwitchName", "Switches", "Nodes", "LinkSpeed", "Level")
_PAIR = re.compile(r'\s*+(\w++)\s*+=\s*+(?:"([^"]*+)"|((?:[^\s,]|,\s*+(?!\w+=)|,)*+))')


class Switch(NamedTuple):
    """A switch of a tree, with the host lists of the switches and of the nodes below it."""

    name: str
    switches: str
    nodes: str
    line: Line


def read(text: str, inventory: Inventory) -> None:
    lines = [(line, _fields(statement, line, inventory)) for line, statement in _statements(text)]
    # scontrol also lists all the nodes that are anywhere below a switch.
    tree = [
        Switch(it["switchname"], it.get("switches", ""), it.get("nodes", ""), line)
        for line, it in lines
    ]
    add_tree(tree, inventory)
    if len({fields.get("linkspeed") for _, fields in lines}) > 1:
        inventory.notes.append("LinkSpeed has no unit, and is not carried over")


def add_tree(tree: list[Switch], inventory: Inventory) -> None:
    """Cable each switch to the switches that it lists, or else to its nodes."""
    switches: dict[str, Line] = {}
    for name, _, _, line in tree:
        if name in switches:
            raise inventory.error(line, f"{quote(name)} was defined on {switches[name]} already")
        switches[name] = line
        inventory.add_device(name, line, {"role": "switch"})
    for name, below, nodes, line in tree:
        with inventory.at(line):
            children = expand("".join((below or nodes).split()))
        for child in dict.fromkeys(children):
            if below and child not in switches:
                cause = f"no line defines the switch {quote(child)}; is the file cut short?"
                raise inventory.error(line, cause)
            if not below:
                if child in switches:
                    raise inventory.error(line, f"{quote(child)} names both a node and a switch")
                inventory.add_device(child, line, {"role": "host"})
            inventory.add_cable(End(child, ""), End(name, ""), line)


def _statements(text: str) -> Iterator[tuple[Line, str]]:
    """Yield each statement without comments, joining lines that end in a backslash."""
    pieces: list[str] = []
    first = Line(1)
    for line, words in numbered_lines(text):
        first = first if pieces else line
        if piece := words.partition("#")[0].rstrip():
            pieces.append(piece.removesuffix("\\"))
            if not piece.endswith("\\"):
                yield first, "".join(pieces)
                pieces = []
    if pieces:
        yield first, "".join(pieces) + " \\"


def _fields(statement: str, line: Line, inventory: Inventory) -> dict[str, str]:
    fields: dict[str, str] = {}
    position = 0
    while pair := _PAIR.match(statement, position):
        key, position = pair[1].lower(), pair.end()
        if plugin := re.match("block|ring", key):
            raise inventory.error(line, f"topology/{plugin[0]} has no cables; export topology/tree")
        if key not in map(str.lower, _KEYS):
            raise inventory.error(line, f"unknown key {quote(pair[1])}; {did_you_mean(key, _KEYS)}")
        if key in fields:
            raise inventory.error(line, f"{pair[1]} is given twice")
        fields[key] = pair[2] or pair[3] or ""
    if rest := statement[position:].strip():
        raise inventory.error(line, f"expected KEY=VALUE, not {quote(rest)}")
    lists = bool(fields.get("switches")) + bool(fields.get("nodes"))
    if not (fields.get("switchname") and (lists == 1 or (lists and "level" in fields))):
        raise inventory.error(line, "a line needs SwitchName, and either Switches or Nodes")
    return fields
