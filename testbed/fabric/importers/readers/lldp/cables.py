"""Makes cables of what devices heard. Both ends' rows for a cable become one."""

import re
from collections import defaultdict
from collections.abc import Iterator

from testbed.errors import quote
from testbed.fabric.graph import End
from testbed.fabric.hostlist import natural_key
from testbed.fabric.importers.inventory import Inventory
from testbed.fabric.importers.readers.lldp.names import Heard, unify
from testbed.fabric.importers.readers.lldp.neighbour import Neighbour
from testbed.fabric.spellings import port_key
from testbed.text.wording import counted, some_of

_MANAGEMENT = re.compile(r"(?:management|mgmt(?:eth)?|ma|fxp|me) ?\d.*|vme|re\d:mgmt.*", re.I)
# Where a switch's other ports have such names, these Linux names are its management ports.
_SWITCH_PORT = re.compile(r"swp\d|Ethernet\d|(?:[gx]e|et)-\d")
_LINUX_MANAGEMENT = ("eth0", "em0")
_SWITCH_TABLE = re.compile(r"swp\d|(?:[gx]e|et)-\d|ethernet\d|\w+gabitethernet\d")


def add_cables(heard: Heard, inventory: Inventory) -> None:
    heard = unify(heard, inventory)
    inventory.observed = set(heard)
    switches = {
        name for name, rows in heard.items() if any(_SWITCH_PORT.match(r.port) for r in rows)
    }
    between: dict[tuple[str, str], list[Neighbour]] = defaultdict(list)
    for device, rows in heard.items():
        for row in _one_for_each_port(device, rows, switches, inventory):
            if _SWITCH_TABLE.match(port_key(row.port)):
                inventory.add_device(device, row.line, {"software": "network"})
            between[device, row.name].append(row)
    for (device, other), rows in between.items():
        if other == device or (other, device) not in between:
            for row in rows:
                _add_one_sided(device, row, inventory)
        elif device < other:
            _add_both_sides(device, other, between, inventory)
    if inventory.nameless:
        nameless = counted(len(inventory.nameless), "neighbour")
        inventory.notes.append(f"{nameless} gave no name, so each stands for a device of its own")
    if unheard := sorted(inventory.devices.keys() - heard.keys(), key=natural_key):
        cause = "so a cable between two of them would not be seen"
        inventory.notes.append(f"there is no table from {some_of(unheard, 'or')}, {cause}")


def _one_for_each_port(
    device: str, rows: list[Neighbour], switches: set[str], inventory: Inventory
) -> Iterator[Neighbour]:
    """Each data port's one neighbour. A NIC's firmware may speak as well as its host, unnamed."""
    by_port: dict[str, list[Neighbour]] = defaultdict(list)
    for row in rows:
        by_port[port_key(row.port)].append(row)
    for group in by_port.values():
        row = max(group, key=lambda it: (bool(it.name), len(it.far_ports), bool(it.speed)))
        near, names = End(device, row.port), {it.name for it in group if it.name}
        ends = [near, *(End(row.name, port) for port in row.far_ports[:1])]
        if any(_is_management(end, switches) for end in ends):
            inventory.skip(near, "a management port")
        elif len(names) > 1:
            inventory.skip(f"{near}, which hears {some_of(sorted(names))}", "not one cable")
            inventory.unclear_ports.add(near)
        elif names:
            yield row
        else:
            name = (row.address or f"{device}-{row.port}-neighbour").replace(":", "-")
            inventory.nameless.add(inventory.add_device(name, row.line))
            yield row._replace(name=name)


def _is_management(end: End, switches: set[str]) -> bool:
    is_linux_name = end.node in switches and end.port in _LINUX_MANAGEMENT
    return is_linux_name or bool(_MANAGEMENT.fullmatch(end.port))


def _add_one_sided(device: str, row: Neighbour, inventory: Inventory) -> None:
    far = End(row.name, next(iter(row.far_ports), ""))
    inventory.add_cable(End(device, row.port), far, row.line, {"speed": row.speed})


def _add_both_sides(
    a: str, b: str, between: dict[tuple[str, str], list[Neighbour]], inventory: Inventory
) -> None:
    """Pair two devices' rows for each other by the ports that either names, and then in order."""
    ours, theirs = ({port_key(it.port): it for it in between[key]} for key in ((a, b), (b, a)))
    pairs = [*_take_named(ours, theirs), *(pair[::-1] for pair in _take_named(theirs, ours))]
    left = [sorted(rows.values(), key=lambda it: natural_key(it.port)) for rows in (ours, theirs)]
    if len(left[0]) == len(left[1]):
        pairs += zip(*left, strict=True)
        if len(left[0]) > 1:
            inventory.assumed_ports |= {End(b, row.port) for row in left[1]}
            inventory.notes.append(f"the cables between {a} and {b} were paired in port order")
    else:
        for device, rows in zip((a, b), left, strict=True):
            for row in rows:
                if all(left) and not row.far_ports:
                    cause = f"the tables of {quote(a)} and {quote(b)} disagree on their cables"
                    raise inventory.error(row.line, f"{cause}; save both again")
                _add_one_sided(device, row, inventory)
    for near, far in pairs:
        speed = {"speed": near.speed or far.speed}
        inventory.add_cable(End(a, near.port), End(b, far.port), near.line, speed)


def _take_named(
    ours: dict[str, Neighbour], theirs: dict[str, Neighbour]
) -> list[tuple[Neighbour, Neighbour]]:
    """Remove and return the pairs in which our row names the port of theirs."""
    pairs = []
    for key, row in list(ours.items()):
        if far := next((it for it in map(port_key, row.far_ports) if it in theirs), None):
            pairs.append((ours.pop(key), theirs.pop(far)))
    return pairs
