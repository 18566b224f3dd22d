"""What is known of each port in a record: its device, its cable, and the device at its far end."""

from dataclasses import dataclass
from itertools import chain
from operator import attrgetter

from testbed.fabric.spellings import port_key
from testbed.faults.traces.mapping import Cable, NameResolver
from testbed.faults.traces.names import device_keys, is_nic
from testbed.faults.traces.record import FaultRecord, Outage


@dataclass(eq=False, slots=True)
class Place:
    """One port, however the record spells it."""

    device: str
    cable: Cable | None
    is_nic: bool
    rank: tuple[bool, bool, str, str]
    """The lower end stands for a link each time, so that its bursts and repeats stay together."""
    neighbour: str | None
    """The device at the far end, if the cabling or a session on the port names it."""


class Places:
    def __init__(self, record: FaultRecord, resolver: NameResolver | None) -> None:
        self.resolver = resolver
        logging = nodes_of(record)
        self._keys = device_keys(logging | {s.peer_node for s in record.sessions if s.peer_node})
        self._logging = set(map(self.device, logging))
        self._cabled = {
            self.device(node) for node in self._keys if resolver and resolver.node(node)
        }
        self._peers = {
            (self.device(one.node), port_key(one.port)): self.device(one.peer_node)
            for one in record.sessions
            if one.port and one.peer_node
        }
        self._by_spelling: dict[tuple[str, str | None], Place] = {}
        self._by_key: dict[object, Place] = {}

    def device(self, node: str) -> str:
        """A key that is equal for all of a device's names. It is the cabling's, if that has one."""
        return (self.resolver and self.resolver.node(node)) or self._keys[node]

    def of(self, outage: Outage) -> Place:
        if (place := self._by_spelling.get(spelling := outage[:2])) is None:
            place = self._by_spelling[spelling] = self.at(*spelling)
        return place

    def at(self, node: str, port: str | None) -> Place:
        device, key = self.device(node), port_key(port or "")
        cable = self.resolver.cable(node, port) if self.resolver else None
        neighbour = cable.far.node if cable else self._peers.get((device, key))
        on_nic = is_nic(port or "") or bool(cable and self._is_host(cable.near.node))
        place = Place(device, cable, on_nic, (not cable, on_nic, device.casefold(), key), neighbour)
        return self._by_key.setdefault(cable.near if cable else (device, key, ""), place)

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

    def _is_host(self, node: str) -> bool:
        return self.resolver is not None and self.resolver.is_host(node)


def nodes_of(record: FaultRecord) -> set[str]:
    reports = chain(record.faults, record.admin_downs, record.sessions)
    return set(map(attrgetter("node"), reports))
