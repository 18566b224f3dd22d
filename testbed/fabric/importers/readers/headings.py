"""Identifies a cabling table's columns. A heading names a cable end, a field, or both."""

import re
from collections import defaultdict
from collections.abc import Sequence

from testbed.fabric.graph import LABELS

Side = dict[str, list[int]]
"""For one cable end, the columns that could hold each field. More than one is ambiguous."""

_SIDES = dict.fromkeys(("a", "1", "start", "source", "src", "from", "local", "left", "near"), 0)
_SIDES |= dict.fromkeys(("z", "b", "2", "end", "destination", "dest", "dst", "target", "to"), 1)
_SIDES |= dict.fromkeys(("remote", "peer", "neighbor", "neighbour", "right", "far"), 1)
_NODE = {"node", "device", "host", "hostname", "switch", "server", "system", "sys", "equipment"}
_PORT = {"port", "interface", "intf", "iface", "int", "if", "termination", "hca", "nic"}
_FIELDS = {"role": "role", "type": "type", "function": "type", "network": "network"}
_FIELDS |= {key: key for key in LABELS}
_FILLERS = {"side", "name", "id", "number", "num", "no", "desc", "description"}
_KNOWN = sorted({*_SIDES, *_NODE, *_PORT, *_FIELDS, *_FILLERS}, key=len, reverse=True)
_WORD = re.compile("|".join(_KNOWN))
_WORDS = re.compile(f"(?:{_WORD.pattern})++")


def find_sides(cells: Sequence[str], named: Sequence[str] | None) -> tuple[Side, Side] | None:
    """The columns of both cable ends, or None if `cells` is not the row of headings.

    `named` are the user's headings for the two nodes and the two ports.
    """
    if named:
        folded = [" ".join(cell.casefold().split()) for cell in cells]
        if not all(name.casefold() in folded for name in named):
            return None
        a, a_port, z, z_port = ([folded.index(name.casefold())] for name in named)
        return {"node": a, "port": a_port}, {"node": z, "port": z_port}
    sides: tuple[Side, Side] = (defaultdict(list), defaultdict(list))
    headings = [(n, found) for n, cell in enumerate(cells) if (found := classify(cell))]
    for column, (side, field) in headings:
        if side is not None:
            sides[side][field].append(column)
    claimed = [set(side) for side in sides]
    # Headings with no side, as in `Name, Port, Name, Port`, fill what is left from left to right.
    for column, (side, field) in sorted(headings, key=lambda heading: heading[1][1] == "port"):
        if side is None and field in ("node", "name", "port"):
            competing = {field} if field == "port" else {"node", "name"}
            free = [end for end, has in zip(sides, claimed, strict=True) if not has & competing]
            # But in `Host, Switch, Switch Port`, the port says whose it is.
            owners = [end for end in free if field == "port" and _names_node_of(end, cells, column)]
            if free := owners if len(owners) == 1 else free:
                next((end for end in free if not end[field]), free[-1])[field].append(column)
    for end in sides:
        _resolve_vague_headings(end)
    # A row of data may well say `Host` and `Switch`, and a title may say `Node`.
    is_sure = any(end["port"] for end in sides) or all(claimed) or len(headings) == len(cells)
    return sides if is_sure and all(end["node"] for end in sides) else None


def _names_node_of(side: Side, cells: Sequence[str], port: int) -> bool:
    """Whether a port's heading names this end's node, as `Switch Port` does for `Switch`."""
    node_words = set(_WORD.findall(cells[port].casefold())) & _NODE
    return any(
        node_words.intersection(_WORD.findall(cells[node].casefold())) for node in side["node"]
    )


def classify(heading: str) -> tuple[int | None, str] | None:
    """A heading's cable end (0, 1 or None) and its field, or None if it is not recognised."""
    letters = re.sub(r"[\W_]", "", heading[:80].casefold())
    if letters.isdigit() or not _WORDS.fullmatch(letters):
        return None
    words = _WORD.findall(letters)
    sided = [word for word in words if word in _SIDES]
    side = _SIDES[next((word for word in sided if word != "end"), "end")] if sided else None
    rest = set(words) - set(sided)
    if labelled := sorted(rest & _FIELDS.keys()):
        return None if rest & _PORT else (side, _FIELDS[labelled[0]])
    if rest & {"desc", "description"} and (rest & _PORT or not rest & _NODE):
        return None
    if rest & _PORT:
        return side, "port"
    if rest & _NODE:
        return side, "id" if "id" in rest else "node"
    if "name" in rest:
        return side, "name"
    return (side, "bare") if sided and rest <= {"side"} else None


def _resolve_vague_headings(side: Side) -> None:
    """Fill in the node and port columns from vaguer headings.

    In NetBox, a `Name` beside a device is the port's. Otherwise it is the node's.
    """
    if side["node"] and not side["port"]:
        side["port"] = side["name"]
    side["node"] = side["node"] or side["name"] or side["bare"] or side["id"]
