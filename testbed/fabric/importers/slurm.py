"""Reads Slurm's `topology.conf` or `scontrol show topology`, which give no ports or speeds."""

import re
from collections.abc import Iterator

from testbed.errors import did_you_mean, quote
from testbed.fabric.graph import End
from testbed.fabric.hostlist import expand
from testbed.fabric.importers.inventory import Inventory, Line, numbered_lines

_KEYS = ("SwitchName", "Switches", "Nodes", "LinkSpeed", "Level")
_PAIR = re.compile(r'\s*+(\w++)\s*+=\s*+(?:"([^"]*+)"|((?:[^\s,]|,\s*+(?!\w+=)|,)*+))')


def read(text: str, inventory: Inventory) -> None:
    switches: dict[str, tuple[Line, dict[str, str]]] = {}
    for line, statement in _statements(text):
        fields = _fields(statement, line, inventory)
        if (name := fields["switchname"]) in switches:
            raise inventory.error(line, f"{quote(name)} was defined on {switches[name][0]} already")
        switches[name] = line, fields
        inventory.add_device(name, line, {"role": "switch"})
    for name, (line, fields) in switches.items():
        # scontrol also lists all the nodes that are anywhere below a switch.
        has_switches = bool(fields.get("switches"))
        with inventory.at(line):
            children = expand("".join(fields["switches" if has_switches else "nodes"].split()))
        for child in dict.fromkeys(children):
            if has_switches and child not in switches:
                cause = f"no line defines the switch {quote(child)}; is the file cut short?"
                raise inventory.error(line, cause)
            if not has_switches:
                if child in switches:
                    raise inventory.error(line, f"{quote(child)} names both a node and a switch")
                inventory.add_device(child, line, {"role": "host"})
            inventory.add_cable(End(child, ""), End(name, ""), line)
    if len({fields.get("linkspeed") for _, fields in switches.values()}) > 1:
        inventory.notes.append("LinkSpeed has no unit, and is not carried over")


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
        if key.startswith("block"):
            raise inventory.error(line, "topology/block has no cables; export topology/tree")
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
