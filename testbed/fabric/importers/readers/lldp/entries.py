"""Reads the detailed forms of LLDP neighbours, in which each has some lines of `key: value`.

ntc-templates leaves out the port's description, which is the only name that most hosts give it.
"""

import re
from collections.abc import Iterator

from testbed.errors import quote
from testbed.fabric.importers.inventory import Inventory, Line
from testbed.fabric.importers.readers.lldp.neighbour import Lines, Neighbour, neighbour

_EOS_PORT = re.compile(r"Interface (\S++) detected (\d{1,9}) LLDP")
_LLDPD_PORT = re.compile(r"Interface: ++(\S+), via: ")
_PAIR = re.compile(r"(?:- )?([A-Za-z][A-Za-z ]{0,24}+): *+(.*)")
_SUBTYPE = re.compile(r"^(?:mac|ifname|ifalias|local|ip) ")
_FIELDS = {
    "localintf": "port",
    "localportid": "port",
    "localinterface": "port",
    "chassisid": "chassis",
    "portid": "far_port",
    "portdescr": "description",
    "portdescription": "description",
    "sysname": "name",
    "systemname": "name",
}
_SECOND_LIST = "a second list of LLDP neighbours starts here, and no prompt says whose"

_Entry = tuple[Line, str, dict[str, str]]


def read(lines: Lines, inventory: Inventory) -> list[Neighbour] | None:
    """The neighbours in one command's output, or None if it is not a detailed form."""
    tops = [line for line, words in lines if words.strip() == "LLDP neighbors:"]
    if len(tops) > 1:
        raise inventory.error(tops[1], _SECOND_LIST)
    entries = list(_entries(lines, inventory))
    is_detailed = tops or any(_EOS_PORT.match(words.lstrip()) for _, words in lines)
    if not is_detailed and not any("far_port" in fields for _, _, fields in entries):
        return None
    for line, words, fields in entries:
        if "port" not in fields:
            cause = "does not say on which port it was heard; save the brief table instead"
            raise inventory.error(line, f"the neighbour {quote(words)} {cause}")
        if not fields.get("far_port"):
            raise inventory.error(line, f"the neighbour {quote(words)} is cut short of its port id")
    return [neighbour(line, fields) for line, _, fields in entries]


def _entries(lines: Lines, inventory: Inventory) -> Iterator[_Entry]:
    """Each entry's first line and fields. The first value of a key is the one that counts."""
    entry: _Entry | None = None
    eos_port: tuple[Line, str] | None = None
    promised = 0
    first_lines: dict[str, Line] = {}
    for line, indented in lines:
        words = indented.strip()
        key = value = ""
        if found := _EOS_PORT.match(words):
            _check_count(eos_port, promised, inventory)
            eos_port, promised = (line, found[1]), int(found[2])
            if first_lines.setdefault(found[1], line) != line:
                raise inventory.error(line, _SECOND_LIST)
        elif eos_port and re.match(r"Neighbor .*, age ", words):
            key, value, promised = "port", eos_port[1], promised - 1
        elif found := _LLDPD_PORT.match(words):
            key, value = "port", found[1]
        elif found := _PAIR.match(words):
            key = _FIELDS.get(found[1].replace(" ", "").lower(), "")
            value = _SUBTYPE.sub("", found[2]).strip('"')
            # NX-OS's `Local Port id` is the port, but Junos's `Local Port ID` is only its number.
            key = "" if found[1].rstrip() == "Local Port ID" else key
        if key in ("port", "chassis") and (entry is None or key in entry[2]):
            if entry:
                yield entry
            entry = line, words, {}
        if key and entry:
            entry[2].setdefault(key, value)
    _check_count(eos_port, promised, inventory)
    if entry:
        yield entry


def _check_count(port: tuple[Line, str] | None, missing: int, inventory: Inventory) -> None:
    if port and missing > 0:
        raise inventory.error(port[0], f"the neighbours of {port[1]} are cut short")
