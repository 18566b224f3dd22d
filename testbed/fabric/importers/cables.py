"""Removes duplicates from a file's cables, and names the ports that it leaves unnamed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import count

from testbed.errors import quote
from testbed.fabric.graph import End
from testbed.fabric.importers.inventory import Cable, Inventory

_MANAGEMENT_PORT = re.compile(
    r"(?:mgmt\w*|management|ma|meth|bmc|ipmi|ilo|idrac|oob|fxp|console)[-_ ]?[\d/]*", re.IGNORECASE
)


def deduplicate(cables: list[Cable], inventory: Inventory) -> list[Cable]:
    """Each cable once, without self-loops and management cables. A port used twice is an error."""
    cable_at: dict[End, Cable] = {}
    kept: dict[object, Cable] = {}
    for number, cable in enumerate(_drop_mirrored(cables)):
        a, b, speed, line = cable
        if has_management_port(cable):
            inventory.skip(cable, "a management port")
            continue
        for end in (a, b):
            first = cable_at.setdefault(end, cable) if end.port else cable
            if {first.a, first.b} != {a, b}:
                other = first.b if first.a == end else first.a
                cause = f"port {quote(end)} is used twice: {first.line} cables it to {quote(other)}"
                raise inventory.error(line, cause)
        key = frozenset((a, b)) if a.port or b.port else number
        first = kept.setdefault(key, cable)
        if speed and first.speed and speed != first.speed:
            raise inventory.error(line, f"{first.line} gives {cable} another speed")
        if first is not cable and first.a == a:
            inventory.skip(f"{cable} on {line}", "listed twice")
        kept[key] = first._replace(speed=first.speed or speed)
    for cable in kept.values():
        if cable.a.node == cable.b.node:
            inventory.skip(cable, "a self-loop")
    return [cable for cable in kept.values() if cable.a.node != cable.b.node]


def is_management_port(port: str) -> bool:
    return bool(_MANAGEMENT_PORT.fullmatch(port))


def has_management_port(cable: Cable) -> bool:
    return is_management_port(cable.a.port) or is_management_port(cable.b.port)


def on_free_ports(cables: list[Cable], beside: list[Cable]) -> list[Cable]:
    """Those of `cables` that neither repeat nor contradict an earlier one, or one in `beside`."""
    used = {end for cable in beside for end in (cable.a, cable.b)}
    kept = []
    for cable in _drop_mirrored(cables):
        if cable.a.node != cable.b.node and used.isdisjoint((cable.a, cable.b)):
            kept.append(cable)
            used.update(end for end in (cable.a, cable.b) if end.port)
    return kept


def name_ports(cables: list[Cable], classes: Mapping[str, str]) -> list[Cable]:
    """Number the ports that the file does not name, in the order of its cables."""
    named = {end for cable in cables for end in (cable.a, cable.b)}
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))

    def name_port(end: End) -> End:
        stem = "eth" if classes[end.node] == "host" else "swp"
        free = (End(end.node, f"{stem}{number}") for number in numbers[end.node])
        return end if end.port else next(port for port in free if port not in named)

    return [cable._replace(a=name_port(cable.a), b=name_port(cable.b)) for cable in cables]


def _drop_mirrored(cables: list[Cable]) -> list[Cable]:
    """Keep one direction of a list without ports that has every cable in both directions.

    In any other list without ports, a repeated cable is a parallel one.
    """
    if any(cable.a.port or cable.b.port for cable in cables):
        return cables
    if Counter((c.a, c.b) for c in cables) != Counter((c.b, c.a) for c in cables):
        return cables
    return [cable for cable in cables if cable.a <= cable.b]
