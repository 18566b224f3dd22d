"""Reads the output of `ibnetdiscover`: plain, or with `--grouping`, `--full` or `--ports`.

That output lists adapters, not hosts. An adapter's description, such as `gpu01 mlx5_0`, gives its
host.
"""

import re
from collections import Counter
from typing import NamedTuple

from testbed.errors import quote
from testbed.fabric.graph import End
from testbed.fabric.importers.inventory import Inventory, Line, numbered_lines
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
_KINDS = {"switch": "S", "sw": "S", "ca": "H", "hca": "H", "rt": "R"}
_FACTORY_DESCRIPTION = re.compile(
    r"^MT\d+ |Mellanox Tech|ConnectX|InfiniHost|QLogic|Voltaire", re.IGNORECASE
)
_ADAPTER = re.compile(r"(?!MT\d)(\S+)[ /]+((?:HCA|mlx|hfi|qib|mthca|ib|roce|U\d)\S*)", re.I)


class _Device(NamedTuple):
    kind: str
    ports: int
    description: str
    line: Line


class _Connection(NamedTuple):
    far: End
    speed: str
    line: Line


def read(text: str, inventory: Inventory) -> None:
    devices, connections = _parse(text, inventory)
    _check_complete(devices, connections, inventory)
    end_of = _switches(devices) | _adapters(devices)
    if hostless := sum(end.node == guid and end.port != "" for guid, end in end_of.items()):
        inventory.notes.append(f"{hostless:,} of the adapters name no host, so each stands for one")
    for guid, device in devices.items():
        if guid in end_of:
            role = "switch" if device.kind == "S" else "host"
            inventory.add_device(end_of[guid].node, device.line, {"role": role})
        else:
            reason = "a router to another subnet" if device.kind == "R" else "an aggregation node"
            inventory.skip(guid, reason)

    def named(end: End) -> End:
        node, adapter = end_of[end.node]
        is_only_port = adapter and devices[end.node].ports == 1
        return End(node, adapter if is_only_port else f"{adapter}/{end.port}".lstrip("/"))

    for near, (far, speed, line) in connections.items():
        if near.node in end_of and far.node in end_of:
            inventory.add_cable(named(near), named(far), line, {"speed": speed})


def _parse(text: str, inventory: Inventory) -> tuple[dict[str, _Device], dict[End, _Connection]]:
    devices: dict[str, _Device] = {}
    connections: dict[End, _Connection] = {}
    guid = ""
    for line, words in numbered_lines(text):
        if header := _HEADER.match(words):
            kind, ports, guid, description = header.groups(default=header[3])
            if guid in devices:
                raise inventory.error(line, f"{guid} was described on {devices[guid].line} already")
            devices[guid] = _Device(_KINDS[kind.lower()], int(ports), description.strip(), line)
            continue
        if report := _REPORT.match(words):
            near, far = (
                End(f"{_KINDS[report[n].lower()]}-{report[n + 2]}", report[n + 1]) for n in (1, 5)
            )
            ports = max(int(near.port), devices[near.node].ports if near.node in devices else 0)
            devices[near.node] = _Device(near.node[0], ports, report[8].strip(), line)
            rest = report[4]
        elif guid and (port := _PORT.match(words)):
            near, far, rest = End(guid, port[1]), End(port[2], port[3]), port[4].rpartition('"')[2]
        elif re.match(r"\[\d|(?:switch|ca|rt)\s+\d+\s+\"", words, re.IGNORECASE):
            raise inventory.error(line, f"{quote(words)} is cut short, or has no node above it")
        else:
            continue
        if near in connections:
            raise inventory.error(
                line, f"port {near} is used twice: also on {connections[near].line}"
            )
        if len(connections) > 3 * limits.DESCRIBED_LINKS:
            raise inventory.error(line, f"past the limit of {limits.DESCRIBED_LINKS:,} links")
        connections[near] = _Connection(
            far, speed[0] if (speed := _SPEED.search(rest)) else "", line
        )
    return devices, connections


def _check_complete(
    devices: dict[str, _Device], connections: dict[End, _Connection], inventory: Inventory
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


def _switches(devices: dict[str, _Device]) -> dict[str, End]:
    """Name each switch by its description if that is unique, and otherwise by its GUID.

    A managed switch describes itself as `MF0;NAME:MODEL/CHIP`.
    """
    choices = {}
    for guid, device in devices.items():
        if managed := re.fullmatch(r"MF\d+;([^:]+):[^/]*/?(.*)", device.description):
            choices[guid] = [managed[1], f"{managed[1]}/{managed[2]}"]
        else:
            choices[guid] = (
                [] if _FACTORY_DESCRIPTION.search(device.description) else [device.description]
            )
    uses = Counter(name for names in choices.values() for name in names)
    return {
        guid: End(next((name for name in names if name and uses[name] == 1), guid), "")
        for guid, names in choices.items()
        if devices[guid].kind == "S"
    }


def _adapters(devices: dict[str, _Device]) -> dict[str, End]:
    """Each adapter's host and port name. An adapter with no known host becomes a host."""
    found = {}
    for guid, (kind, _, description, _) in devices.items():
        if kind == "H" and "aggregation node" not in description.lower():
            if named := _ADAPTER.match(description):
                found[guid] = End(named[1], named[2])
            elif description and not _FACTORY_DESCRIPTION.search(description):
                host, _, adapter = description.partition(" ")
                found[guid] = End(host, adapter.strip() or "hca")
            else:
                found[guid] = End(guid, "hca")
    # Machines that were never named all claim to be `localhost HCA-1`.
    shared = {end.node for end, uses in Counter(found.values()).items() if uses > 1}
    return {g: End(g, end.port) if end.node in shared else end for g, end in found.items()}
