"""What the logs say, with each fault on its link of the fabric."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import inf
from pathlib import Path

from testbed.fabric.graph import Fabric, Link, Port
from testbed.faults.traces.events import DUPLICATE_WINDOW_NS, SessionChange
from testbed.faults.traces.lengths import when_dead
from testbed.faults.traces.mapping import NameResolver
from testbed.faults.traces.names import is_nic, is_rdma_device
from testbed.faults.traces.places import nodes_of
from testbed.faults.traces.record import FaultRecord, Outage
from testbed.faults.traces.window import date_of
from testbed.spec.units import MS, S

_TOGETHER_NS = 5 * S
"""Neighbours notice that a device has gone within this of each other."""


@dataclass(frozen=True, eq=False)
class LinkFault:
    """An outage of one link."""

    outage: Outage
    link: Link | None
    """None if it is not on the back end."""
    place: str
    """Both of the link's ends, or else the port that the log names."""
    network: str | None
    """The other network that it is on, if the cabling has it."""
    start_ns: int
    """When the link died, which for a silent fault is before its session timed out."""
    length_ns: int | None
    """None if the logs do not show its end."""
    is_shut: bool = False
    is_stand_in: bool = False
    """The cabling lacks the NIC's name, so another of its host's links is used for it."""

    @property
    def end_ns(self) -> float:
        return inf if self.length_ns is None else self.start_ns + self.length_ns

    @property
    def is_silent(self) -> bool:
        return self.outage.seen_by != "carrier"

    @property
    def unnoticed_ns(self) -> int:
        """How long a session is taken to have needed to time out."""
        return self.outage.start_ns - self.start_ns

    @property
    def doubt_ns(self) -> int:
        """How much later it may have begun, since a hold timer runs from the last keepalive."""
        return self.unnoticed_ns // 3 if self.outage.seen_by == "bgp" else 0


class Places:
    """Finds the ports and nodes of a log in the cabling."""

    def __init__(self, fabric: Fabric, record: FaultRecord) -> None:
        self.fabric = fabric
        self._resolver = NameResolver(fabric, None, nodes_of(record))
        self._node = cache(self._resolver.node)

    def node(self, name: str) -> str | None:
        """The back end's node of this name."""
        return found if (found := self._node(name)) in self.fabric.nodes else None

    def knows(self, name: str) -> bool:
        """Whether the cabling has this device, on any network."""
        return self._resolver.knows(name)

    def port(self, report: Outage | SessionChange) -> Port | None:
        return self._resolver.port_of(report)

    def link_faults(
        self, record: FaultRecord, unnoticed_ns: Callable[[str], int]
    ) -> list[LinkFault]:
        """The record's faults and shuts, in order of onset. A node's is one for each link."""
        found = [
            LinkFault(outage, *where, *when_dead(outage, unnoticed_ns(outage.seen_by)), is_shut)
            for outages, is_shut in ((record.faults, False), (record.admin_downs, True))
            for outage in outages
            for where in self._locate(outage)
        ]
        return list(self._with_stand_ins(sorted(found, key=lambda it: it.start_ns)))

    def _locate(self, outage: Outage) -> Iterator[tuple[Link | None, str, str | None]]:
        node = self.node(outage.node) if outage.scope == "node" else None
        if ports := self.fabric.ports[node] if node else list(filter(None, [self.port(outage)])):
            yield from ((port.link, both_ends(port.link), None) for port in ports)
        elif cable := self._resolver.cable(outage.node, outage.port, outage.peer_node):
            yield None, f"{cable.near} -- {cable.far}", cable.network
        else:
            yield None, outage.location, None

    def _with_stand_ins(self, faults: Sequence[LinkFault]) -> Iterator[LinkFault]:
        """A NIC that is known only by a name that the cabling lacks is given its host's first link.

        That is not done if one of the host's links went down with it, which is then the same event.
        """
        onsets: set[tuple[str, int]] = {
            (it.link.ends[0].node, it.start_ns // DUPLICATE_WINDOW_NS + step)
            for it in faults
            if it.link
            for step in (-1, 0, 1)
        }
        for fault in faults:
            host = None if fault.link or fault.network else self.node(fault.outage.node)
            is_rail = host and self._may_be_a_rail(host, fault.outage.port)
            if host and is_rail and (host, fault.start_ns // DUPLICATE_WINDOW_NS) not in onsets:
                yield replace(fault, link=self.fabric.ports[host][0].link, is_stand_in=True)
            else:
                yield fault

    def _may_be_a_rail(self, host: str, port: str | None) -> bool:
        unnamed = self._resolver.has_unnamed_ports(host)
        is_rail = port is None or is_rdma_device(port) or (unnamed and is_nic(port))
        return is_rail and self.fabric.is_host(host)


def both_ends(link: Link) -> str:
    return " -- ".join(map(str, link.ends))


def devices_down(faults: Iterable[LinkFault], fabric: Fabric) -> dict[LinkFault, "DeviceDown"]:
    """The faults in which most of a device's links lost carrier together, as in a reboot."""
    by_node: dict[str, list[list[LinkFault]]] = defaultdict(list)
    for fault in faults:
        for end in fault.link.ends if fault.link and not fault.is_silent else ():
            groups = by_node[end.node]
            if not groups or fault.start_ns - groups[-1][0].start_ns > _TOGETHER_NS:
                groups.append([])
            groups[-1].append(fault)
    found = [
        DeviceDown(node, tuple(group), len(fabric.ports[node]))
        for node, groups in by_node.items()
        for group in groups
        if len({it.link for it in group}) > max(1, len(fabric.ports[node]) / 2)
    ]
    found.sort(key=lambda it: len(it.faults))
    return {fault: device for device in found for fault in device.faults}


@dataclass(frozen=True, eq=False)
class DeviceDown:
    node: str
    faults: tuple[LinkFault, ...]
    ports: int

    @property
    def links(self) -> str:
        if (down := len({it.link for it in self.faults})) == self.ports == 2:
            return "both its links"
        return (
            f"all its {down} links" if down == self.ports else f"{down} of its {self.ports} links"
        )


@dataclass(frozen=True)
class Evidence:
    record: FaultRecord
    """It has only the sessions and job events between `--since` and `--until`."""
    places: Places
    faults: list[LinkFault]
    """Those in force at any time between them, in order of onset. Shuts are among them."""
    devices: dict[LinkFault, DeviceDown]
    notes: tuple[str, ...]
    shifts_ns: dict[str, int]
    """What was added to each device's times, by `--shift` or as a correction."""

    @property
    def fabric(self) -> Fabric:
        return self.places.fabric

    def where(self, line: int) -> str:
        """A line's file and number. The file's folder is given only if names are alike."""
        name, number = self.record.where(line)
        alike = [it for it, _ in self.record.files if Path(it).name == Path(name).name]
        return f"{name if len(alike) > 1 else Path(name).name}:{number}"

    def clock(self, t_ns: float) -> str:
        """The time of day, or the seconds from the first fault if the logs have no dates."""
        date = date_of(int(t_ns) + MS // 2, self.record)
        return f"{date:%H:%M:%S.%f}"[:-3] if date else f"{t_ns / S:+.3f} s"

    def is_whole_second(self, t_ns: int) -> bool:
        """Whether a time seems to be from a log that gives no fractions."""
        return not ((self.record.epoch_ns or 0) + t_ns) % S

    def day(self, t_ns: int) -> str:
        if not (date := date_of(t_ns, self.record)):
            return "From the first fault"
        return f"{date:%a %Y-%m-%d} {date:%Z}" if self.record.has_year else f"{date:%b %d %Z}"

    def stamp(self, t_ns: float) -> str:
        """A time as `--since` takes it."""
        if not (date := date_of(int(t_ns), self.record)):
            return f"{max(0, int(t_ns // S))}s"
        return f"{date:%Y-%m-%d %H:%M:%S}" if self.record.has_year else f"{date:%b %d %H:%M:%S}"
