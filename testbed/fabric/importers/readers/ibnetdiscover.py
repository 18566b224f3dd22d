"""Reads the output of `ibnetdiscover`: plain, or with `--grouping`, `--full` or `--ports`."""

import re

from testbed.errors import quote
from testbed.fabric.graph import End
from testbed.fabric.importers.inventory import Inventory, numbered_lines
from testbed.fabric.importers.readers.infiniband import Connection, Device, add_subnet
from testbed.spec import limits
from testbed.spec.infiniband import GENERATION

_HEADER = re.compile(
    r'(switch|ca|hca|rt)\s++(\d{1,4})\s++"([^"]++)"(?:\s*+#[^"]*+"(.{0,200})")?', re.I
)
_EXTRAS = r"(?:\[ext \d++\]|\s*+\(\w++\))*+"
_PORT = re.compile(rf'\[(\d{{1,4}})\]{_EXTRAS}\s*+"([^"]++)"\s*+\[(\d{{1,4}})\](.*)')
_SPEED = re.compile(rf"\b(\d\d?x) ?({GENERATION})\b", re.IGNORECASE)
_END = r"(SW|CA|RT) ++\d++ ++(\d{1,4}) 0x(\w++)"
_REPORT = re.compile(rf"{_END} ++(\S++ ++\S++) ++- {_END} ++\( '(.{{0,99}}?)' - '(.{{0,99}})' \)")
_STARTS_AN_ENTRY = re.compile(
    r'\[\d|(?:switch|h?ca|rt)\s++\d++\s++"|(?:SW|CA|RT) ++\d++ ++\d++ 0x[^\']*(?: - |$)', re.I
)
_KINDS = {"switch": "S", "sw": "S", "ca": "H", "hca": "H", "rt": "R"}


def read(text: str, inventory: Inventory) -> None:
    devices, connections = _parse(text, inventory)
    _check_complete(devices, connections, inventory)
    add_subnet(devices, connections, inventory)


def _parse(text: str, inventory: Inventory) -> tuple[dict[str, Device], dict[End, Connection]]:
    devices: dict[str, Device] = {}
    connections: dict[End, Connection] = {}
    guid = ""
    for line, words in numbered_lines(text):
        if header := _HEADER.match(words):
            kind, ports, guid, description = header.groups(default=header[3])
            if guid in devices:
                raise inventory.error(line, f"{guid} was described on {devices[guid].line} already")
            devices[guid] = Device(_KINDS[kind.lower()], int(ports), description.strip(), line)
            continue
        if report := _REPORT.match(words):
            near, far = (
                End(f"{_KINDS[report[n].lower()]}-{report[n + 2]}", report[n + 1]) for n in (1, 5)
            )
            ports = max(int(near.port), devices[near.node].ports if near.node in devices else 0)
            devices[near.node] = Device(near.node[0], ports, report[8].strip(), line)
            rest = report[4]
        elif guid and (port := _PORT.match(words)):
            near, far, rest = End(guid, port[1]), End(port[2], port[3]), port[4].rpartition('"')[2]
        elif _STARTS_AN_ENTRY.match(words):
            raise inventory.error(line, f"{quote(words)} is cut short, or has no node above it")
        else:
            continue
        if near in connections:
            raise inventory.error(
                line, f"port {near} is used twice: also on {connections[near].line}"
            )
        if len(connections) > 3 * limits.DESCRIBED_LINKS:
            raise inventory.error(line, f"past the limit of {limits.DESCRIBED_LINKS:,} links")
        connections[near] = Connection(
            far, speed[0] if (speed := _SPEED.search(rest)) else "", line
        )
    return devices, connections


def _check_complete(
    devices: dict[str, Device], connections: dict[End, Connection], inventory: Inventory
) -> None:
    """Refuse a truncated file. A complete one lists every cable from both ends."""
    for near, (far, _, line) in connections.items():
        if far not in connections:
            cause = (
                f"port {far}, at the far end of this cable, is not listed: the file is cut short"
            )
            raise inventory.error(line, cause)
        if (other := connections[far]).far != near:
            raise inventory.error(
                line, f"port {far} is used twice: {other.line} cables it to {other.far}"
            )
    cabled = {end.node for end in connections}
    for guid, device in devices.items():
        if guid not in cabled:
            cause = f"{quote(device.description)} has no ports, so no links: the file is cut short"
            raise inventory.error(device.line, cause)
