"""Sets the ports' queue depths and ECN thresholds, by topology or fault, and reads counters."""

import time
from collections import defaultdict
from collections.abc import Iterable
from typing import cast

from testbed import journal
from testbed.dataplane import ecn
from testbed.dataplane.cable import CableEnd
from testbed.errors import MachineError
from testbed.fabric.graph import Link, Port
from testbed.fabric.physical import Queueing
from testbed.faults.actions import SetQueue, overlay, senders
from testbed.faults.fault import Fault
from testbed.inject.effects import Effect, Effects
from testbed.linux import attach, port_state
from testbed.linux.netlink import Netlink


class Queues(Effect):
    actions = (SetQueue,)

    def __init__(self, lab: Effects) -> None:
        self._fabric, self._cables = lab.network.site.fabric, lab.network.cables
        self._middle = Netlink()
        self.mechanisms: dict[str, str] = {}
        """The mechanisms in use, for the manifest."""
        self._marker: ecn.EcnMarker | None = None
        self._active: dict[Port, dict[int, Queueing]] = defaultdict(dict)
        for port, standing in self._fabric.physical.queues.items():
            self._prepare_port(port, standing)
            self._apply(port)
            self._verify(port)

    def prepare(self, fault: Fault) -> None:
        for port in senders(fault, self._fabric):
            self._prepare_port(port, _queueing(fault))

    def start(self, fault: Fault) -> None:
        for port in senders(fault, self._fabric):
            self._active[port][fault.id] = _queueing(fault)
            self._apply(port)

    def end(self, fault: Fault) -> None:
        for port in senders(fault, self._fabric):
            self._active[port].pop(fault.id, None)
            self._apply(port)

    def verify(self, fault: Fault) -> None:
        for port in senders(fault, self._fabric):
            self._verify(port)

    def count(self, links: Iterable[Link]) -> journal.Traffic:
        traffic = journal.Traffic(time.monotonic_ns(), {})
        for link in links:
            a, b = (port_state.queue_counts(e.netlink, e.ifindex) for e in self._cables[link].jacks)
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

    def _prepare_port(self, port: Port, queueing: Queueing) -> None:
        if queueing.depth:
            self.mechanisms["queue"] = "bfifo"
        if queueing.marks:
            if self._marker is None:
                ecn.require()
                self._marker = ecn.EcnMarker(2 * len(self._fabric.links))
                self.mechanisms["ecn"] = ecn.MECHANISM
            if self._exists(port) and self._marker.fit(port, self._cable_end(port), self._middle):
                self._cable_end(port).note_programs(attach.EGRESS)

    def _apply(self, port: Port) -> None:
        depth, threshold = self._wanted(port)
        if self._exists(port):
            self._cables[port.link].shapers[port.side].set_depth(depth)
        if self._marker:
            self._marker.set(port, threshold)

    def _verify(self, port: Port) -> None:
        end, (depth, _) = self._cable_end(port), self._wanted(port)
        if self._exists(port) and port_state.queue_depth_bytes(end.netlink, end.ifindex) != depth:
            raise MachineError(f"{port.link.name} did not take its new queue depth")

    def _wanted(self, port: Port) -> tuple[int, int | None]:
        """The queue's depth, and its ECN threshold if a queue of that depth can reach it."""
        standing = self._fabric.physical.queues.get(port, Queueing())
        depth, ecn = overlay(standing, self._active[port].values())
        depth = depth or self._cables[port.link].usual_depth_bytes
        return depth, ecn if isinstance(ecn, int) and ecn < depth else None

    def _exists(self, port: Port) -> bool:
        return port.side not in self._cables[port.link].deleted

    def _cable_end(self, port: Port) -> CableEnd:
        return self._cables[port.link].jacks[port.side]


def _queueing(fault: Fault) -> Queueing:
    return cast(SetQueue, fault.action).queueing
