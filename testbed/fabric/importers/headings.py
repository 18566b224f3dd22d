"""Which column of a cabling table is which. A heading names a side, a field, or both."""

import re
from collections import defaultdict
from collections.abc import Sequence

from testbed.fabric.graph import LABELS

Side = dict[str, list[int]]
"""The columns that could hold each field of one end. More than one is ambiguous."""

_SIDES = dict.fromkeys(("a", "1", "start", "source", "src", "from", "local", "left", "near"), 0)
_SIDES |= dict.fromkeys(("z", "b", "2", "end", "destination", "dest", "dst", "target", "to"), 1)
_SIDES |= dict.fromkeys(("remote", "peer", "neighbor", "neighbour", "right", "far"), 1)
_NODE = {"node", "device", "host", "hostname", "switch", "server", "system", "sys", "equipment"}
_PORT = {"port", "interface", "intf", "iface", "int", "if", "termination", "hca", "nic"}
_FIELDS = {"role": "role", "type": "type", "function": "type"} | {key: key for key in LABELS}
_FILLERS = {"side", "name", "id", "number", "num", "no", "desc", "description"}
_KNOWN = sorted({*_SIDES, *_NODE, *_PORT, *_FIELDS, *_FILLERS}, key=len, reverse=True)
_WORD = re.compile("|".join(_KNOWN))
_WORDS = re.compile(f"(?:{_WORD.pattern})++")


def find_sides(cells: Sequence[str], named: Sequence[str] | None) -> tuple[Side, Side] | None:
    """None unless this is the row of headings. `named` are the user's, for nodes and ports."""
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
            rivals = {field} if field == "port" else {"node", "name"}
            free = [its for its, has in zip(sides, claimed, strict=True) if not has & rivals]
            # But in `Host, Switch, Switch Port`, the port says whose it is.
            owners = [its for its in free if field == "port" and _owns(its, cells, column)]
            if free := owners if len(owners) == 1 else free:
                next((its for its in free if not its[field]), free[-1])[field].append(column)
    for its in sides:
        _settle(its)
    # A row of data may well say `Host` and `Switch`, and a title may say `Node`.
    is_sure = any(its["port"] for its in sides) or all(claimed) or len(headings) == len(cells)
    return sides if is_sure and all(its["node"] for its in sides) else None


def _owns(side: Side, cells: Sequence[str], port: int) -> bool:
    theirs = set(_WORD.findall(cells[port].casefold())) & _NODE
    return any(theirs.intersection(_WORD.findall(cells[node].casefold())) for node in side["node"])


def classify(heading: str) -> tuple[int | None, str] | None:
    """Its side, if it names one, and its field."""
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


def _settle(side: Side) -> None:
    """In NetBox a name beside a device is the port's. Otherwise vaguer headings name the node."""
    if side["node"] and not side["port"]:
        side["port"] = side["name"]
    side["node"] = side["node"] or side["name"] or side["bare"] or side["id"]
