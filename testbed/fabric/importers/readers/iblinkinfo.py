"""Reads the output of `iblinkinfo`: plain, with `--line`, or with `--switches-only`.

Each row is a port. It names its far end by LID, port and description, and by GUID only in the
line form.
"""

import re
from collections import Counter
from collections.abc import Iterator
from math import isclose
from typing import NamedTuple

from testbed.errors import quote
from testbed.fabric.graph import End
from testbed.fabric.importers.inventory import Inventory, Line, numbered_lines
from testbed.fabric.importers.readers.infiniband import Connection, Device, add_subnet
from testbed.spec import limits
from testbed.spec.infiniband import SIGNALLING_GBPS

_GUID = r"0x([0-9a-f]{1,16}+)"
_HEADER = re.compile(rf"(Switch|CA|Router):? ++(?:{_GUID} ?)?(.{{0,200}}):")
_PORT = r"(\d{1,5}) ++(\d{1,4})\[[ \d]{1,4}\]"
_ROW = re.compile(
    rf'(?:{_GUID} ++)?(?:"(.{{0,200}}?)" ++)?{_PORT} ++'
    r"==\((.{1,90}?)\)(?: \(HOQ[^)]*+\))?==> *+(.*)"
)
_FAR_END = re.compile(rf'(?:{_GUID} ++)?{_PORT} ++"(.{{0,200}})" *+\([^"]*\)')
_NO_FAR_END = re.compile(r'\[ *+\] ++"" *+\( *+\)|"Port not available"')
_LIKE_A_ROW = re.compile(r"==\(|==>|^0x\w++ |^\d++ ++\d++\[|^(?:Switch|CA|Router): ")
_SPEED = re.compile(r" *+(\d\d?X) ++(\d{1,3}(?:\.\d{1,9})?) Gbps( \(FDR10\))?")
_SWITCH_DESCRIPTION = re.compile(r"^MF\d+;|Switch|Quantum|Infiniscale|\bM?QM\d", re.IGNORECASE)
_KINDS = {"Switch": "S", "CA": "H", "Router": "R"}


class _Port(NamedTuple):
    lid: int
    number: int
    description: str
    guid: int | None


class _Row(NamedTuple):
    kind: str
    """Empty in the line form, which does not say."""
    near: _Port
    far: _Port | None
    speed: str
    line: Line


def read(text: str, inventory: Inventory) -> None:
    rows = list(_rows(text, inventory))
    devices: dict[str, Device] = {}
    ends = _listed_ends(rows, devices, inventory)
    observed = set(devices)
    unlisted = [(row.far, row.line) for row in rows if row.far and row.far not in ends]
    ends |= _unlisted_ends(unlisted, ends, devices, inventory)
    connections = {
        ends[row.near]: Connection(ends[row.far], row.speed, row.line) for row in rows if row.far
    }
    end_of = add_subnet(devices, connections, inventory)
    inventory.observed = {end_of[name].node for name in observed if name in end_of}


def _listed_ends(
    rows: list[_Row], devices: dict[str, Device], inventory: Inventory
) -> dict[_Port, End]:
    """The cabled ports that have a row, by each way in which another row may name them."""
    ports_of = Counter(row.near.guid for row in rows)
    ends: dict[_Port, End] = {}
    for kind, near, far, _, line in rows:
        if not far:
            continue
        as_named = near if far.guid else near._replace(guid=None)
        if as_named in ends:
            cause = "is listed twice, or has no LID of its own; save `iblinkinfo --line` once"
            raise inventory.error(line, f"{_describe(near)} {cause}")
        is_switch = ports_of[near.guid] > 1 or _is_like_a_switch(near)
        ends[near] = ends[as_named] = _add(kind or ("S" if is_switch else "H"), near, line, devices)
    return ends


def _unlisted_ends(
    unlisted: list[tuple[_Port, Line]],
    listed: dict[_Port, End],
    devices: dict[str, Device],
    inventory: Inventory,
) -> dict[_Port, End]:
    """The far ends that have no row. A whole subnet lacks only adapters', and then all of them."""
    may_lack_adapters = all(device.kind == "S" for device in devices.values())
    known = {(port.lid, port.description) for port, end in listed.items() if end.node[0] == "S"}
    switches = {port.lid for port, _ in unlisted if _is_like_a_switch(port)}
    uses = Counter((port.description, port.number) for port, _ in unlisted)
    first_lids = {port.description: port.lid for port, _ in unlisted if port.number == 1}
    ends = {}
    for port, line in unlisted:
        is_switch = port.lid in switches
        may_be_unlisted = inventory.planned or (may_lack_adapters and not is_switch)
        if (port.lid, port.description) in known or not may_be_unlisted:
            cause = "is not listed: the file is cut short, or shows only part of the subnet"
            raise inventory.error(line, f"{_describe(port)}, at the far end, {cause}")
        # Each port of an adapter has its own LID.
        is_second = not is_switch and uses[port.description, 1] == uses[port.description, 2] == 1
        lid = first_lids[port.description] if is_second else port.lid
        ends[port] = _add("S" if is_switch else "H", port._replace(lid=lid), line, devices)
    return ends


def _add(kind: str, port: _Port, line: Line, devices: dict[str, Device]) -> End:
    # An adapter's ports have consecutive GUIDs, and a switch's share one.
    guid = port.guid and port.guid - (kind == "H") * (port.number - 1)
    name = f"{kind}-{guid:016x}" if guid else f"{kind}-lid{port.lid}"
    ports = max(port.number, devices[name].ports if name in devices else 0)
    devices[name] = Device(kind, ports, port.description, line)
    return End(name, str(port.number))


def _is_like_a_switch(port: _Port) -> bool:
    return port.number > 2 or bool(_SWITCH_DESCRIPTION.search(port.description))


def _describe(port: _Port) -> str:
    return f"port {port.number} of {quote(port.description)}"


def _rows(text: str, inventory: Inventory) -> Iterator[_Row]:
    header, ports = None, 0
    for line, words in numbered_lines(text):
        words = words[:999].expandtabs(1)
        if heading := _HEADER.fullmatch(words):
            header = heading
        elif (row := _ROW.fullmatch(words)) and (header or row[2] is not None):
            if (ports := ports + 1) > 4 * limits.DESCRIBED_LINKS:
                raise inventory.error(line, f"past the limit of {limits.DESCRIBED_LINKS:,} links")
            yield _row(row, header if row[2] is None else None, line, inventory)
        elif _LIKE_A_ROW.search(words):
            raise inventory.error(line, f"{quote(words)} is cut short, or has no node above it")


def _row(
    row: re.Match[str], header: re.Match[str] | None, line: Line, inventory: Inventory
) -> _Row:
    guid, description, lid, number, state, rest = row.groups()
    if header:
        guid, description = header[2] or guid, header[3]
    near = _port(guid, lid, number, description)
    far = None
    if found := _FAR_END.fullmatch(rest):
        far = _port(*found.groups())
    elif not _NO_FAR_END.fullmatch(rest):
        raise inventory.error(line, f"the far end of this port cannot be read: {quote(rest)}")
    elif "Down" not in state:
        inventory.skip(_describe(near), "it is up, but its far end did not answer")
    return _Row(
        _KINDS[header[1]] if header else "", near, far, _speed(state, line, inventory), line
    )


def _port(guid: str | None, lid: str, number: str, description: str) -> _Port:
    return _Port(int(lid), int(number), description.strip(), int(guid, 16) if guid else None)


def _speed(state: str, line: Line, inventory: Inventory) -> str:
    """A speed such as `4XNDR`. It is empty if the port is down, or newer than the tool."""
    if not (found := _SPEED.match(state)):
        return ""
    for generation, gbps in SIGNALLING_GBPS.items():
        if isclose(float(found[2]), gbps, rel_tol=0.01):
            return found[1] + ("FDR10" if found[3] else generation)
    raise inventory.error(line, f"{found[2]} Gbps is not the rate of an InfiniBand lane")
