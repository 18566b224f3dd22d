"""Gives each device one name, however the tables spell it: by case, domain, or cut short."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection
from itertools import takewhile

from testbed.errors import quote
from testbed.fabric.importers.inventory import Inventory
from testbed.fabric.importers.readers.lldp.neighbour import Neighbour
from testbed.fabric.spellings import NodeNames, is_address, port_key

Heard = dict[str, list[Neighbour]]
"""Each device's neighbours."""

_FACTORY_NAME = re.compile(r"(?:localhost|sonic|cumulus|switch)(?:\..*)?", re.IGNORECASE)
_MOST_CANDIDATES = 256  # that a name which was cut short is compared with


def unify(heard: Heard, inventory: Inventory) -> Heard:
    """Rename the devices and their neighbours. A name that tells no device apart is emptied."""
    whole = [it.name for rows in heard.values() for it in rows if it.name and not it.is_cut]
    whole = [name for name in whole if name in heard or not _FACTORY_NAME.fullmatch(name)]
    spelling: dict[str, str] = {}
    known = NodeNames()
    for name in dict.fromkeys([*heard, *sorted(whole, key=len, reverse=True)]):
        spelling[name] = known.find(name) or known.add(name)
    merged: Heard = {}
    for device, rows in heard.items():
        renamed = (it if it.is_cut else it._replace(name=spelling.get(it.name, "")) for it in rows)
        merged.setdefault(spelling[device], []).extend(renamed)
    completer = _Completer(merged, {*spelling.values()}, known, inventory)
    return {
        device: [completer.complete(device, it) for it in rows] for device, rows in merged.items()
    }


class _Completer:
    """Completes the names that a table has cut short."""

    def __init__(
        self, heard: Heard, names: Collection[str], known: NodeNames, inventory: Inventory
    ) -> None:
        self._heard, self._known, self._inventory = heard, known, inventory
        planned = (name for name in inventory.planned if not known.find(name))
        self._sorted = sorted((name.casefold(), name) for name in (*names, *planned))
        self._rows: dict[tuple[str, str], list[Neighbour]] = {}
        for device, rows in heard.items():
            for row in rows:
                self._rows.setdefault((device, port_key(row.port)), []).append(row)
        self._ports = Counter(
            name
            for rows in self._rows.values()
            for name in {row.name for row in rows if row.is_cut}
        )

    def complete(self, device: str, row: Neighbour) -> Neighbour:
        if not (row.is_cut and row.name):
            return row
        if "." in row.name and not is_address(row.name):  # only its domain was cut
            host = row.name.partition(".")[0]
            return row._replace(name=self._known.find(host) or self._known.add(host))
        prefix = row.name.casefold()
        first = bisect_left(self._sorted, (prefix, ""))
        later = self._sorted[first : first + _MOST_CANDIDATES]
        names = [name for _, name in takewhile(lambda it: it[0].startswith(prefix), later)]
        agreeing = [name for name in names if self._agrees(name, device, row)]
        if row.far_ports:  # a device with a table of its own would have agreed
            names = [name for name in names if name not in self._heard or name == row.name]
        if len(found := agreeing or names) == 1:
            return row._replace(name=found[0])
        if not found and self._ports[row.name] == 1:
            self._inventory.notes.append(f"the name {quote(row.name)} may be cut short")
            return row
        if self._inventory.planned:
            return row._replace(name="")
        cause = "may be cut short, and stand for several devices; save the neighbours in detail"
        raise self._inventory.error(row.line, f"{quote(row.name)} {cause}")

    def _agrees(self, name: str, device: str, row: Neighbour) -> bool:
        """Whether another row has this cable, from the same end or from that of `name`."""
        if any(it.name == name and not it.is_cut for it in self._rows[device, port_key(row.port)]):
            return True
        return any(
            device.casefold().startswith(it.name.partition(".")[0].casefold())
            and port_key(row.port) in map(port_key, it.far_ports)
            for port in row.far_ports
            for it in self._rows.get((name, port_key(port)), ())
        )
