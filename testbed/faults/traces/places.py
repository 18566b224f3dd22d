"""What is known of each port in a record: its device, its cable, and the device at its far end."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter

from testbed.fabric.graph import End
from testbed.fabric.spellings import name_variants, port_key
from testbed.faults.traces.mapping import Cable, NameResolver
from testbed.faults.traces.names import device_keys, is_nic
from testbed.faults.traces.record import FaultRecord, Outage

_WORD = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")


@dataclass(eq=False, slots=True)
class Place:
    """One port, however the record spells it."""

    device: str
    cable: Cable | None
    is_nic: bool
    rank: tuple[bool, bool, str, str]
    """The lower end stands for a link each time, so that its bursts and repeats stay together."""
    neighbour: str | None
    """The device at the far end, if the cabling, a session or the port's description names it."""


class Places:
    def __init__(self, record: FaultRecord, resolver: NameResolver | None) -> None:
        self.resolver = resolver
        logging = nodes_of(record)
        self.nodes = logging
        self._keys = device_keys(logging | {s.peer_node for s in record.sessions if s.peer_node})
        self._devices: dict[str, str] = {}
        self._logging = set(map(self.device, logging))
        self._cabled = {
            self.device(node) for node in self._keys if resolver and resolver.node(node)
        }
        self._peers = dict(self._described(record.descriptions, logging)) | {
            (self.device(one.node), port_key(one.port)): self.device(one.peer_node)
            for one in record.sessions
            if one.port and one.peer_node
        }
        self.knows_neighbours = bool(resolver or self._peers)
        self._by_spelling: dict[tuple[str, str | None], Place] = {}
        self._by_key: dict[object, Place] = {}

    def device(self, node: str) -> str:
        """A key that is equal for all of a device's names. It is the cabling's, if that has one."""
        if node not in self._devices:
            self._devices[node] = (self.resolver and self.resolver.node(node)) or self._keys[node]
        return self._devices[node]

    def of(self, outage: Outage) -> Place:
        return self._by_spelling.get(outage[:2]) or self.at(outage.node, outage.port)

    def at(self, node: str, port: str | None) -> Place:
        if known := self._by_spelling.get((node, port)):
            return known
        device, key = self.device(node), port_key(port or "")
        cable = self.resolver.cable(node, port) if self.resolver else None
        neighbour = cable.far.node if cable else self._peers.get((device, key))
        on_nic = is_nic(port or "") or bool(cable and self._is_host(cable.near.node))
        place = Place(device, cable, on_nic, (not cable, on_nic, device.casefold(), key), neighbour)
        place = self._by_key.setdefault(cable.near if cable else (device, key, ""), place)
        self._by_spelling[node, port] = place
        return place

    def named_end(self, node: str, port: str | None, peer_node: str | None) -> End | None:
        """The cabling's own name for a session's port, if the cabling has one."""
        cable = self.resolver.cable(node, port, peer_node) if self.resolver else None
        return (
            cable.near if cable and self.resolver and self.resolver.is_named(cable.near) else None
        )

    def may_be_cabled(self, one: Place, other: Place) -> bool:
        """Whether two ports may be a link's ends, though the cabling does not have both.

        A cable joins two devices, and a fabric has none between two NICs.
        """
        if one.device == other.device or (one.is_nic and other.is_nic):
            return False
        if one.cable and other.cable:
            return False
        return self.may_lead_to(one.neighbour, other.device) and self.may_lead_to(
            other.neighbour, one.device
        )

    def may_lead_to(self, neighbour: str | None, device: str) -> bool:
        """A neighbour that logs nothing under its own name may log under another, or an address."""
        if neighbour in (None, device):
            return True
        return neighbour not in self._logging and device not in self._cabled

    def _described(
        self, descriptions: Mapping[tuple[str, str], str], logging: set[str]
    ) -> Iterator[tuple[tuple[str, str], str]]:
        """The ports whose description names just one other device that logs, with that device."""
        short_names = {name_variants(node)[-1]: self.device(node) for node in sorted(logging)}
        for (node, port), text in descriptions.items():
            if node in logging:
                words = _WORD.findall(text.casefold())
                named = {short_names[word] for word in words if word in short_names}
                if len(named := named - {self.device(node)}) == 1:
                    yield (self.device(node), port_key(port)), named.pop()

    def _is_host(self, node: str) -> bool:
        return self.resolver is not None and self.resolver.is_host(node)


def nodes_of(record: FaultRecord) -> set[str]:
    reports = chain(record.faults, record.admin_downs, record.sessions)
    return set(map(attrgetter("node"), reports))
