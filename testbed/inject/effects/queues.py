"""The ports' queues: their depths and ECN thresholds, standing or mis-set, and their counts."""

import time
from collections import defaultdict
from collections.abc import Iterable
from typing import cast

from testbed import journal
from testbed.dataplane import ecn
from testbed.dataplane.cable import CableEnd
from testbed.dataplane.network import Network
from testbed.errors import MachineError
from testbed.fabric.graph import Link, Port
from testbed.fabric.physical import Queueing
from testbed.faults.actions import SetQueue, overlay, senders
from testbed.faults.fault import Fault
from testbed.linux import attach, port_state
from testbed.linux.netlink import Netlink


class Queues:
    def __init__(self, network: Network) -> None:
        self.mechanisms: dict[str, str] = {}
        """For the manifest."""
        self._fabric, self._cables, self._middle = network.site.fabric, network.cables, Netlink()
        self._marker: ecn.EcnMarker | None = None
        self._holds: dict[Port, dict[int, Queueing]] = defaultdict(dict)
        for port, standing in self._fabric.physical.queues.items():
            self._equip(port, standing)
            self._apply(port)
            self._verify(port)

    def prepare(self, fault: Fault) -> None:
        for port in senders(fault, self._fabric):
            self._equip(port, _queueing(fault))

    def start(self, fault: Fault) -> None:
        for port in senders(fault, self._fabric):
            self._holds[port][fault.id] = _queueing(fault)
            self._apply(port)

    def end(self, fault: Fault) -> None:
        for port in senders(fault, self._fabric):
            self._holds[port].pop(fault.id, None)
            self._apply(port)

    def verify(self, fault: Fault) -> None:
        for port in senders(fault, self._fabric):
            self._verify(port)

    def count(self, links: Iterable[Link]) -> journal.Traffic:
        traffic = journal.Traffic(time.monotonic_ns(), {})
        for link in links:
            a, b = (port_state.queue_counts(j.netlink, j.ifindex) for j in self._cables[link].jacks)
            near, far = map(self._marker.marks, self._fabric.ends(link)) if self._marker else (0, 0)
            traffic.sent_bytes[link.name] = a.sent_bytes, b.sent_bytes
            for counts, ends in (
                (traffic.drops, (a.drops, b.drops)),
                (traffic.marks, (near, far)),
                (traffic.queued_bytes, (a.queued_bytes, b.queued_bytes)),
            ):
                if any(ends):
                    counts[link.name] = ends
        return traffic

    def _equip(self, port: Port, queueing: Queueing) -> None:
        if queueing.depth:
            self.mechanisms["queue"] = "bfifo"
        if queueing.marks:
            if self._marker is None:
                ecn.require()
                self._marker = ecn.EcnMarker(2 * len(self._fabric.links))
                self.mechanisms["ecn"] = ecn.MECHANISM
            if self._exists(port) and self._marker.fit(port, self._jack(port), self._middle):
                self._jack(port).note_programs(attach.EGRESS)

    def _apply(self, port: Port) -> None:
        depth, threshold = self._wanted(port)
        if self._exists(port):
            self._cables[port.link].shapers[port.side].set_depth(depth)
        if self._marker:
            self._marker.set(port, threshold)

    def _verify(self, port: Port) -> None:
        jack, (depth, _) = self._jack(port), self._wanted(port)
        if self._exists(port) and port_state.queue_depth_bytes(jack.netlink, jack.ifindex) != depth:
            raise MachineError(f"{port.link.name} did not take its new queue depth")

    def _wanted(self, port: Port) -> tuple[int, int | None]:
        """The depth, and the threshold if a queue of that depth can pass it."""
        standing = self._fabric.physical.queues.get(port, Queueing())
        depth, ecn = overlay(standing, self._holds[port].values())
        depth = depth or self._cables[port.link].usual_depth_bytes
        return depth, ecn if isinstance(ecn, int) and ecn < depth else None

    def _exists(self, port: Port) -> bool:
        return port.side not in self._cables[port.link].deleted

    def _jack(self, port: Port) -> CableEnd:
        return self._cables[port.link].jacks[port.side]


def _queueing(fault: Fault) -> Queueing:
    return cast(SetQueue, fault.action).queueing
