"""Maps a record's ports and nodes to a fabric's. Each always maps to the same target."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import cycle
from random import Random as Stream
from typing import NamedTuple, TypeVar

from testbed.errors import FieldError, InputError, at_field, did_you_mean, quote
from testbed.fabric.graph import BACK_END, End, Fabric, Port
from testbed.fabric.spellings import name_variants, port_key
from testbed.faults.targets import link_names
from testbed.faults.traces.events import SessionChange
from testbed.faults.traces.names import device_keys, is_ip_address
from testbed.faults.traces.record import Outage

Target = Port | str
"""One end of a link, or a whole node."""
Location = tuple[str, str | None, str]
"""Where a fault is in the record: its node, port and scope."""

T = TypeVar("T")


def location_of(fault: Outage) -> Location:
    return fault.node, fault.port, fault.scope


class Cable(NamedTuple):
    """The cable in a record's port, under the cabling's names."""

    near: End
    far: End
    network: str


class NameResolver:
    """Looks up a fabric's nodes and ports by the names that a record may use for them."""

    def __init__(
        self, fabric: Fabric, names: Mapping[str, str] | None = None, recorded: Iterable[str] = ()
    ) -> None:
        """`names` is the user's own mapping, and `recorded` has the record's nodes."""
        self._fabric = fabric
        self._ports = {node: [port.name for port in ports] for node, ports in fabric.ports.items()}
        for node, port in fabric.other_ports:
            self._ports.setdefault(node, []).append(port)
        self._by_full_name: dict[str, list[str]] = defaultdict(list)
        self._by_short_name: dict[str, list[str]] = defaultdict(list)
        for node in self._ports:
            full_name, *shorter = name_variants(node)
            self._by_full_name[full_name].append(node)
            for name in shorter:
                self._by_short_name[name].append(node)
        self._user_mapped: dict[tuple[str, str], Target] = {}
        for theirs, ours in (names or {}).items():
            with at_field("names", theirs):
                is_link = ":" in ours or "--" in ours
                self._user_mapped[_key(theirs)] = (
                    fabric.port(ours) if is_link else fabric.node(ours).name
                )
                if is_link != (":" in theirs or "--" in theirs):
                    raise InputError("map a node to a node, or a node:port to a link")
        self.has_other_networks = bool(fabric.other_networks)
        self._shared = _shared_short_names(recorded)
        self.node = cache(self._node)
        self._towards: dict[str, dict[str, list[End]]] = {}
        self._cables: dict[tuple[str, str | None, str | None], Cable | None] = {}

    def knows(self, node: str) -> bool:
        """Whether the fabric has a node of this name, even if it is not clear which."""
        spellings = name_variants(node.partition("--")[0])
        return spellings[0] in self._by_short_name or any(map(self._by_full_name.get, spellings))

    def given(self, node: str, port: str | None) -> Port | None:
        """The link that the user's `names` gives for this port, if any."""
        found = (
            self._user_mapped.get((name, port_key(port or ""))) for name in name_variants(node)
        )
        return next((target for target in found if isinstance(target, Port)), None)

    def port_of(self, report: Outage | SessionChange) -> Port | None:
        """The reporting end of the back-end link that an outage or a session is on, if known."""
        cable = self.cable(report.node, report.port, report.peer_node)
        return self._port(cable) if cable else None

    def cable(self, node: str, port: str | None, peer_node: str | None = None) -> Cable | None:
        """The cable in a port, on any network, or else the only one that leads to `peer_node`."""
        if (key := (node, port, peer_node)) not in self._cables:
            near = self._end(*key)
            found = near and self._fabric.cable_at(near)
            self._cables[key] = Cable(near, found.far, found.network) if near and found else None
        return self._cables[key]

    def find(self, location: Location, draw: float) -> Target | None:
        """The back end's port or node for a location in the record, or None if there is none.

        If the record says only that one of a node's links failed, `draw`, from 0 to 1, picks the
        link.
        """
        name, port, scope = location
        if cable := self.cable(name, port):
            return self._port(cable)
        if port or (node := self.node(name)) is None or node not in self._fabric.nodes:
            return None
        ports = self._fabric.ports[node]
        return node if scope == "node" else ports[int(draw * len(ports))] if ports else None

    def _node(self, name: str) -> str | None:
        """Find a node, with or without its domain. Names in different domains do not match."""
        spellings = name_variants(name)
        for spelling in spellings:
            if isinstance(given := self._user_mapped.get((spelling, "")), str):
                return given
        if name in self._ports:
            return name
        clear = [spellings[0], *(short for short in spellings[1:] if short not in self._shared)]
        found = (self._by_full_name.get(spelling) for spelling in clear)
        return _only(next(filter(None, found), self._by_short_name.get(spellings[0], [])))

    def ends_between(self, node: str, other: str) -> list[End] | None:
        """The ports of `node` that lead to `other`. None if the cabling lacks either device."""
        ours, theirs = self.node(node), self.node(other)
        if ours is None or theirs is None:
            return None
        if ours not in self._towards:
            self._towards[ours] = defaultdict(list)
            for port in self._ports[ours]:
                if cable := self._fabric.cable_at(end := End(ours, port)):
                    self._towards[ours][cable.far.node].append(end)
        return self._towards[ours].get(theirs, [])

    def is_host(self, node: str) -> bool:
        """Whether one of the fabric's own nodes is a host under a switch."""
        return node in self._fabric.nodes and not self._fabric.forwards(node)

    def is_named(self, end: End) -> bool:
        return end not in self._fabric.invented_ports

    def has_unnamed_ports(self, node: str) -> bool:
        ours = self.node(node) or ""
        return any(End(ours, p) in self._fabric.invented_ports for p in self._ports.get(ours, ()))

    def _port(self, cable: Cable) -> Port | None:
        return self._fabric.port(str(cable.near)) if cable.network == BACK_END else None

    def _end(self, name: str, port: str | None, peer_node: str | None) -> End | None:
        fabric = self._fabric
        if given := self.given(name, port):
            return End(given.node, given.name)
        if (node := self.node(name)) is None:
            one, dashes, other = name.partition("--")
            return _only(self.ends_between(one, other) or []) if dashes and not port else None
        ends = [End(node, ours) for ours in self._ports[node]]
        named = [end for end in ends if end not in fabric.invented_ports]
        if End(node, port or "") in named:
            return End(node, port or "")
        key = port_key(port or "")
        if end := _only([e for e in named if port_key(fabric.aliases.get(e, e.port)) == key]):
            return end
        # A port that the cabling does not have is another cable, unless the cabling names none.
        end = _only(self.ends_between(name, peer_node) or []) if peer_node else None
        return end if not port or is_ip_address(port) or end in fabric.invented_ports else None


def _shared_short_names(nodes: Iterable[str]) -> set[str]:
    """The short names that several of a record's devices have, which so stand for none of them."""
    devices: dict[str, set[str]] = defaultdict(set)
    for node, device in device_keys(nodes).items():
        for short in name_variants(node)[1:]:
            devices[short].add(device)
    return {short for short, sharing in devices.items() if len(sharing) > 1}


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
