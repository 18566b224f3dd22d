"""Finds where on a fabric each fault of a record lands. One place always lands on one target."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import cycle
from random import Random as Stream
from typing import TypeVar

from testbed.errors import FieldError, InputError, at_field, did_you_mean, quote
from testbed.fabric.graph import End, Fabric, Port
from testbed.faults.targets import link_names
from testbed.faults.traces.names import port_key, without_domain
from testbed.faults.traces.record import Outage

Target = Port | str
"""One end of a link, or a whole node."""
Place = tuple[str, str | None, str]
"""A fault's node, port and scope."""

T = TypeVar("T")


def place_of(fault: Outage) -> Place:
    return fault.node, fault.port, fault.scope


class Directory:
    """A fabric's nodes and ports, by the names that a record may have for them."""

    def __init__(self, fabric: Fabric, names: Mapping[str, str]) -> None:
        self._fabric = fabric
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._shortened: dict[str, list[str]] = defaultdict(list)
        for node in fabric.nodes:
            whole, *shorter = without_domain(node)
            self._whole[whole].append(node)
            for name in shorter:
                self._shortened[name].append(node)
        self._given: dict[tuple[str, str], Target] = {}
        for theirs, ours in names.items():
            with at_field("names", theirs):
                is_link = ":" in ours or "--" in ours
                self._given[_key(theirs)] = fabric.port(ours) if is_link else fabric.node(ours).name
                if is_link != (":" in theirs or "--" in theirs):
                    raise InputError("map a node to a node, or a node:port to a link")

    def knows(self, node: str) -> bool:
        return bool(self._node(node.partition("--")[0]))

    def given(self, place: Place) -> Target | None:
        """The link that the user chose for a port."""
        node, port, _ = place
        found = (self._given.get((name, port_key(port or ""))) for name in without_domain(node))
        return next((target for target in found if isinstance(target, Port)), None)

    def find(self, place: Place, draw: float) -> Target | None:
        """`draw` picks the link, where the record says only that one of a node's failed."""
        name, port, scope = place
        if given := self.given(place):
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
        """Either side may lack the domain. Two that have different ones are different nodes."""
        spellings = without_domain(name)
        for spelling in spellings:
            if isinstance(given := self._given.get((spelling, "")), str):
                return given
        if name in self._fabric.nodes:
            return name
        found = (self._whole.get(spelling) for spelling in spellings)
        return _only(next(filter(None, found), self._shortened.get(spellings[0], [])))


def check_names(names: Iterable[str], places: Iterable[Place]) -> None:
    """A name that the record does not have is a slip, which would go unnoticed."""
    known = {}
    for node, port, _ in places:
        for spelling in without_domain(node):
            known[spelling, port_key(port or "")] = f"{node}:{port}"
            known[spelling, ""] = node
    for name in names:
        if _key(name) not in known:
            hint = did_you_mean(name, known.values())
            raise FieldError(f"the record has no fault on {quote(name)}; {hint}", "names", name)


def seeded(
    places: Sequence[Place], links: str | tuple[str, ...], fabric: Fabric, stream: Stream
) -> dict[Place, Target]:
    """Each gets a link or a host of its own, until they run out. `places` are in order of onset."""
    with at_field("links"):
        ports = cycle(_shuffled(map(fabric.port, link_names(links, fabric)), stream))
    hosts = cycle(_shuffled(fabric.hosts, stream))
    by_key: dict[tuple[str, str, str], Target] = {}
    targets = {}
    for node, port, scope in places:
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
    """Python promises to keep `Random.random` as it is, and not `shuffle`."""
    return sorted(items, key=lambda _: stream.random())
