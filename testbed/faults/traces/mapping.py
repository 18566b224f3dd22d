"""Maps a record's ports and nodes to a fabric's. Each always maps to the same target."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import cycle
from random import Random as Stream
from typing import TypeVar

from testbed.errors import FieldError, InputError, at_field, did_you_mean, quote
from testbed.fabric.graph import End, Fabric, Port
from testbed.fabric.spellings import name_variants, port_key
from testbed.faults.targets import link_names
from testbed.faults.traces.record import Outage

Target = Port | str
"""One end of a link, or a whole node."""
Location = tuple[str, str | None, str]
"""Where a fault is in the record: its node, port and scope."""

T = TypeVar("T")


def location_of(fault: Outage) -> Location:
    return fault.node, fault.port, fault.scope


class NameResolver:
    """Looks up a fabric's nodes and ports by the names that a record may use for them."""

    def __init__(self, fabric: Fabric, names: Mapping[str, str]) -> None:
        self._fabric = fabric
        self._by_full_name: dict[str, list[str]] = defaultdict(list)
        self._by_short_name: dict[str, list[str]] = defaultdict(list)
        for node in fabric.nodes:
            full_name, *shorter = name_variants(node)
            self._by_full_name[full_name].append(node)
            for name in shorter:
                self._by_short_name[name].append(node)
        self._user_mapped: dict[tuple[str, str], Target] = {}
        for recorded, ours in names.items():
            with at_field("names", recorded):
                is_link = ":" in ours or "--" in ours
                self._user_mapped[_key(recorded)] = (
                    fabric.port(ours) if is_link else fabric.node(ours).name
                )
                if is_link != (":" in recorded or "--" in recorded):
                    raise InputError("map a node to a node, or a node:port to a link")

    def knows(self, node: str) -> bool:
        return bool(self._node(node.partition("--")[0]))

    def given(self, location: Location) -> Target | None:
        """The link that the user's `names` gives for this port, if any."""
        node, port, _ = location
        found = (
            self._user_mapped.get((name, port_key(port or ""))) for name in name_variants(node)
        )
        return next((target for target in found if isinstance(target, Port)), None)

    def find(self, location: Location, draw: float) -> Target | None:
        """The fabric's port or node for a location in the record, or None if there is none.

        If the record says only that one of a node's links failed, `draw`, from 0 to 1, picks the
        link.
        """
        name, port, scope = location
        if given := self.given(location):
            return given
        if port is None and "--" in name and not self._node(name):
            with suppress(InputError):
                return self._fabric.port("--".join(self._node(n) or n for n in name.split("--")))
            return None
        if (node := self._node(name)) is None or scope == "node":
            return node
        ports = self._fabric.ports[node]
        if port is None:
            return ports[int(draw * len(ports))] if ports else None
        exact = [ours for ours in ports if ours.name == port]
        spelled = {
            ours: self._fabric.aliases.get(End(node, ours.name), ours.name) for ours in ports
        }
        return _only(exact or [ours for ours in ports if port_key(spelled[ours]) == port_key(port)])

    def _node(self, name: str) -> str | None:
        """Find a node, with or without its domain. Names in different domains do not match."""
        spellings = name_variants(name)
        for spelling in spellings:
            if isinstance(given := self._user_mapped.get((spelling, "")), str):
                return given
        if name in self._fabric.nodes:
            return name
        found = (self._by_full_name.get(spelling) for spelling in spellings)
        return _only(next(filter(None, found), self._by_short_name.get(spellings[0], [])))


def check_names(names: Iterable[str], locations: Iterable[Location]) -> None:
    """Refuse a key of `names` that the record lacks, since a typo would have no effect."""
    known = {}
    for node, port, _ in locations:
        for spelling in name_variants(node):
            known[spelling, port_key(port or "")] = f"{node}:{port}"
            known[spelling, ""] = node
    for name in names:
        if _key(name) not in known:
            hint = did_you_mean(name, known.values())
            raise FieldError(f"the record has no fault on {quote(name)}; {hint}", "names", name)


def map_by_seed(
    locations: Sequence[Location], links: str | tuple[str, ...], fabric: Fabric, stream: Stream
) -> dict[Location, Target]:
    """Give each location a random link or host, reusing them only when they run out.

    `locations` must be in order of onset.
    """
    with at_field("links"):
        ports = cycle(_shuffled(map(fabric.port, link_names(links, fabric)), stream))
    hosts = cycle(_shuffled(fabric.hosts, stream))
    by_key: dict[tuple[str, str, str], Target] = {}
    targets = {}
    for node, port, scope in locations:
        if (key := (node.casefold(), port_key(port or ""), scope)) not in by_key:
            by_key[key] = next(hosts) if scope == "node" else next(ports)
        targets[node, port, scope] = by_key[key]
    return targets


def _key(name: str) -> tuple[str, str]:
    node, _, port = name.partition(":")
    return node.strip().casefold(), port_key(port.strip())


def _only(choices: Sequence[T]) -> T | None:
    return choices[0] if len(choices) == 1 else None


def _shuffled(items: Iterable[T], stream: Stream) -> list[T]:
    """Shuffle with `Random.random`, whose sequence Python keeps stable, unlike `shuffle`'s."""
    return sorted(items, key=lambda _: stream.random())
