"""Reads a table of LLDP neighbours, which has a row for each.

Cisco's are read with ntc-templates. The others are read by their columns, since names and port
ids may be blank or have spaces, which its templates for EOS and Junos do not allow.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import takewhile
from typing import Any

from testbed.errors import InputError, quote
from testbed.fabric.importers.inventory import Inventory, Line
from testbed.fabric.importers.readers.lldp.neighbour import PORT, Lines, Neighbour, neighbour
from testbed.spec.cabling import LLDP_HEADINGS

_HEADINGS = {system: re.compile(it, re.IGNORECASE) for system, it in LLDP_HEADINGS.items()}
_FIELDS = {
    "port": r"Local ?(?:Port|Interface)|Loc PortID|Interface|Port",
    "name": r"Neighbor Device ID|System Name|Remote {0,2}(?:Device|Host)|Rem Host Name",
    "far_port": r"Neighbor Port ID|Remote ?Port(?:ID)?|Rem Port Id",
    "description": r"RemotePortDescr|Port info",
    "chassis": r"(?:Rem )?Chassis Id",
    "speed": r"Speed",
    "ttl": r"TTL",
}
_COLUMN = re.compile(
    "|".join(f"(?P<{key}>{_FIELDS[key]})\\b" for key in reversed(_FIELDS))
    + r"|Parent Interface|\w+ Status|\S+",
    re.IGNORECASE,
)
_RULE = re.compile(r"[- ]++")
_END = re.compile(r"Total entries|[`!#{]|Chassis id:|Local Intf:|Interface \S+ detected", re.I)
_TOTAL = re.compile(r"Total entries displayed: *+(\d{1,9})")
_CISCO_NAME_WIDTH = 20


def read(lines: Lines, inventory: Inventory) -> list[Neighbour] | None:
    """The neighbours in one command's output, or None if it has no table."""
    tops = [
        (index, system)
        for index, (_, words) in enumerate(lines)
        for system, headings in _HEADINGS.items()
        if headings.match(words.lstrip())
    ]
    if not tops:
        return None
    if len(tops) > 1:
        cause = "a second table of LLDP neighbours starts here, and no prompt says whose"
        raise inventory.error(lines[tops[1][0]][0], cause)
    top, system = tops[0]
    headings = lines[top][1]
    below = list(takewhile(lambda it: not _END.match(it[1].lstrip()), lines[top + 1 :]))
    rows = [(line, words) for line, words in below if not _RULE.fullmatch(words)]
    reader = _cisco_rows if system == "cisco" else _column_rows
    neighbours = list(reader(headings, rows, inventory))
    for line, words in lines[top + 1 + len(below) :][:1]:
        if (total := _TOTAL.search(words)) and int(total[1]) > len(neighbours):
            cause = f"{quote(words.strip())}, but the table has {len(neighbours)}: rows are missing"
            raise inventory.error(line, cause)
    return neighbours


def _column_rows(headings: str, rows: Lines, inventory: Inventory) -> Iterator[Neighbour]:
    columns = [(found.lastgroup, found.start()) for found in _COLUMN.finditer(headings)]
    keys = [key for key, _ in columns]
    lists_every_port = "speed" in keys  # as NVUE does, with more lines for a port's addresses
    port = ""
    for line, words in rows:
        cells = dict(zip(keys, _cells(words, [start for _, start in columns]), strict=True))
        fields = {key: cell for key, cell in cells.items() if key}
        port = fields["port"] = fields.get("port") or port
        if lists_every_port and not (fields.get("name") or fields.get("far_port")):
            continue
        has_far_end = fields.get("far_port") or fields.get("chassis")
        is_port = PORT.fullmatch(port) or port.isdigit()
        if not (is_port and has_far_end and fields.pop("ttl", "0").isdigit()):
            raise _unreadable(line, words, inventory)
        yield neighbour(line, fields)


def _cells(row: str, starts: list[int]) -> list[str]:
    """A row's cells. One that is too wide pushes the rest along, so gaps are trusted first."""
    phrases = list(re.finditer(r"\S++(?: \S++)*+", row.replace("====", "    ")))
    if len(phrases) == len(starts):
        return [phrase[0] for phrase in phrases]
    cells: list[list[str]] = [[] for _ in starts]
    for phrase in phrases:
        column = min(range(len(starts)), key=lambda n: abs(starts[n] - phrase.start()))
        if cells[column] and column + 1 < len(starts):
            column += 1
        for word in re.compile(r"\S++").finditer(row, phrase.start(), phrase.end()):
            # Of a phrase that runs into the last column, only the last word belongs there.
            last = len(starts) - (1 if word.end() == phrase.end() else 2)
            if cells[column] and column < last and word.start() >= starts[column + 1]:
                column += 1
            cells[column].append(word[0])
    return [" ".join(words) for words in cells]


def _cisco_rows(headings: str, rows: Lines, inventory: Inventory) -> Iterator[Neighbour]:
    indent = len(headings) - len(headings.lstrip())
    width = headings.lower().index("local intf") - indent
    # Only the width of the first column tells the three systems' tables apart.
    systems = {20: ("ios", "nxos"), 21: ("nxos", "ios")}.get(width, ("nxos", "xr"))
    long_name: tuple[Line, str] | None = None
    for line, indented in rows:
        words = indented.removeprefix(" " * indent)
        if long_name is None and " " not in words:  # the rest of its row is on the next line
            long_name = line, words
            continue
        row = "x" + words[1:] if long_name and words.startswith("  ") else words
        if not (found := next(filter(None, (_parse(it, row) for it in systems)), None)) or (
            long_name and row == words
        ):
            raise _unreadable(*(long_name or (line, words)), inventory)
        fields = found | ({"name": long_name[1]} if long_name else {})
        yield neighbour(line, fields, is_cut=len(found["name"]) == _CISCO_NAME_WIDTH)
        long_name = None
    if long_name:
        raise _unreadable(*long_name, inventory)


def _parse(system: str, row: str) -> dict[str, str] | None:
    """One row by a system's template, or None if it does not fit."""
    import textfsm

    template = _template(system)
    template.Reset()
    if system == "nxos":  # its template takes IOS's `B,R` for the port
        row = re.sub(r"(?<=\b[A-Z])[, ](?=[A-Z]\b)", "", row)
    try:
        records = template.ParseTextToDicts(f"Device ID\n{row}\n")
    except textfsm.TextFSMError:
        return None
    for record in records:
        name, port = record["NEIGHBOR_NAME"], record["LOCAL_INTERFACE"]
        if PORT.fullmatch(port) and "  " not in name:
            return {"name": name, "port": port, "far_port": record["NEIGHBOR_INTERFACE"]}
    return None


@cache
def _template(system: str) -> Any:
    import textfsm

    path = files("ntc_templates") / "templates" / f"cisco_{system}_show_lldp_neighbors.textfsm"
    with path.open() as file:
        return textfsm.TextFSM(file)


def _unreadable(line: Line, words: str, inventory: Inventory) -> InputError:
    return inventory.error(line, f"{quote(words.strip())} is not a row of this table of neighbours")
