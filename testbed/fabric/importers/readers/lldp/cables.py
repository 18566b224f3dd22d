"""Makes cables of what devices heard. Both ends' rows for a cable become one."""

import re
from collections import defaultdict
from collections.abc import Iterator

from testbed.errors import quote
from testbed.fabric.graph import End
from testbed.fabric.hostlist import natural_key
from testbed.fabric.importers.inventory import Inventory
from testbed.fabric.importers.readers.lldp.names import Heard
from testbed.fabric.importers.readers.lldp.neighbour import Neighbour
from testbed.fabric.spellings import port_key, port_style
from testbed.text.wording import counted, some_of

_MANAGEMENT = re.compile(r"(?:management|mgmt(?:eth)?|ma|fxp|me) ?\d.*|vme|re\d:mgmt.*", re.I)
# Where a switch's other ports have such names, these Linux names are its management ports.
_SWITCH_PORT = re.compile(r"swp\d|Ethernet\d|(?:[gx]e|et)-\d")
_LINUX_MANAGEMENT = ("eth0", "em0")
_SWITCH_TABLE = re.compile(r"swp\d|(?:[gx]e|et)-\d|ethernet\d|\w+gabitethernet\d")

_Row = tuple[str, Neighbour]
"""A device, and a neighbour that it heard."""


def add_cables(heard: Heard, inventory: Inventory) -> None:
    between: dict[tuple[str, str], list[Neighbour]] = defaultdict(list)
    for device, row in _with_names(list(_data_ports(heard, inventory)), inventory):
        if _SWITCH_TABLE.match(port_key(row.port)):
            inventory.add_device(device, row.line, {"software": "network"})
        between[device, row.name].append(row)
    one_sided: list[_Row] = []
    for (device, other), rows in between.items():
        if other == device or (other, device) not in between:
            one_sided += ((device, row) for row in rows)
        elif device < other:
            one_sided += _add_pairs((device, other), (rows, between[other, device]), inventory)
    spelled = {(device, port_key(it.port)): it.port for device in heard for it in heard[device]}
    for device, row in one_sided:
        port = next(iter(row.far_ports), "")
        far = End(row.name, spelled.setdefault((row.name, port_key(port)), port))
        inventory.add_cable(End(device, row.port), far, row.line, {"speed": row.speed})
    if unheard := sorted(inventory.devices.keys() - heard.keys(), key=natural_key):
        cause = "so only the cables that their neighbours list are known"
        inventory.notes.append(f"there is no table from {some_of(unheard, 'or')}, {cause}")


def _data_ports(heard: Heard, inventory: Inventory) -> Iterator[_Row]:
    """Each data port's one neighbour. A NIC's firmware may speak as well as its host, unnamed."""
    switches = {name for name in heard if any(_SWITCH_PORT.match(it.port) for it in heard[name])}
    by_port: dict[tuple[str, str], list[Neighbour]] = defaultdict(list)
    for device, rows in heard.items():
        for row in rows:
            by_port[device, port_key(row.port)].append(row)
    for (device, _), rows in by_port.items():
        row = max(rows, key=lambda it: (bool(it.name), len(it.far_ports), bool(it.speed)))
        near, names = End(device, row.port), sorted({it.name for it in rows if it.name})
        ends = [near, *(End(row.name, port) for port in row.far_ports[:1])]
        if any(_is_management(end, switches) for end in ends):
            inventory.skip(near, "a management port")
            inventory.management_ports.add(near)
        elif len(names) < 2:
            yield device, row
        elif len({(it.table, it.name) for it in rows}) == len({it.table for it in rows}):
            cause = f"{near} has {some_of(names)} in different tables"
            raise inventory.error(rows[-1].line, f"{cause}; do two devices have one name?")
        else:
            inventory.skip(f"{near}, which hears {some_of(names)}", "not one cable")
            inventory.unclear_ports.add(near)


def _is_management(end: End, switches: set[str]) -> bool:
    is_linux_name = end.node in switches and end.port in _LINUX_MANAGEMENT
    return is_linux_name or bool(_MANAGEMENT.fullmatch(end.port))


def _with_names(rows: list[_Row], inventory: Inventory) -> Iterator[_Row]:
    """Name by its address each neighbour that gave no name, unless it lists the cable itself."""
    claimed = {(row.name, port_key(port)) for _, row in rows for port in row.far_ports[:1]}
    for device, row in rows:
        if row.name:
            yield device, row
        elif (device, port_key(row.port)) not in claimed:
            name = row.address.replace(":", "-") or f"unnamed-{len(inventory.nameless) + 1}"
            inventory.nameless.add(inventory.add_device(name, row.line))
            yield device, row._replace(name=name)
    if inventory.nameless:
        nameless = counted(len(inventory.nameless), "neighbour")
        inventory.notes.append(f"{nameless} gave no name, so each stands for a device of its own")


def _add_pairs(
    devices: tuple[str, str], tables: tuple[list[Neighbour], list[Neighbour]], inventory: Inventory
) -> list[_Row]:
    """Pair two devices' rows for each other by the ports that either names, and then in order.

    Returns the rows that have no partner.
    """
    a, b = devices
    ours, theirs = ({port_key(row.port): row for row in rows} for rows in tables)
    pairs = [*_take_named(ours, theirs), *(pair[::-1] for pair in _take_named(theirs, ours))]
    alone: list[_Row] = []
    vague: tuple[list[Neighbour], list[Neighbour]] = ([], [])
    for side, left in enumerate((ours, theirs)):
        styles = {port_style(row.port) for row in tables[1 - side]}
        for row in sorted(left.values(), key=lambda it: natural_key(it.port)):
            if styles.intersection(map(port_style, row.far_ports[:1])):
                alone.append((devices[side], row))
            else:
                vague[side].append(row)
    if not all(vague):
        alone += (
            (device, row) for device, rows in zip(devices, vague, strict=True) for row in rows
        )
    elif len(vague[0]) != len(vague[1]):
        cause = f"the tables of {quote(a)} and {quote(b)} disagree on the cables between them"
        raise inventory.error(vague[0][0].line, f"{cause}; save both again")
    else:
        pairs += zip(*vague, strict=True)
        if len(vague[0]) > 1:
            inventory.assumed_ports |= {End(b, row.port) for row in vague[1]}
            inventory.notes.append(f"the cables between {a} and {b} were paired in port order")
    for near, far in pairs:
        speed = {"speed": near.speed or far.speed}
        inventory.add_cable(End(a, near.port), End(b, far.port), near.line, speed)
    return alone


def _take_named(
    ours: dict[str, Neighbour], theirs: dict[str, Neighbour]
) -> list[tuple[Neighbour, Neighbour]]:
    """Remove and return the pairs in which our row names the port of theirs."""
    pairs = []
    for key, row in list(ours.items()):
        if far := next((it for it in map(port_key, row.far_ports) if it in theirs), None):
            pairs.append((ours.pop(key), theirs.pop(far)))
    return pairs
