"""Keeps each flow's paths, and what the wires do to it, up to date. It also counts ports' bytes."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import reduce
from random import Random

from testbed.fabric.graph import Link, Port
from testbed.fabric.routes import Dead
from testbed.sim.agenda import NEVER_NS
from testbed.sim.forwarding import Forwarding, Path, mix
from testbed.sim.setup import Setup
from testbed.sim.traffic.go_back_n import Packets, go_back_n
from testbed.sim.traffic.sharing import Sharing
from testbed.sim.traffic.stage import (
    ACK_BYTES,
    PACKETS_AN_ACK,
    Flow,
    Loss,
    Stage,
)
from testbed.sim.wires import Wires

_HASHES_TRIED = 256
_ACKS = 0.01  # of a flow's data
_BURST_BYTES = 64 << 10  # that a sender hands to its port at once


class Flows:
    def __init__(
        self, setup: Setup, wires: Wires, forwarding: Forwarding, sharing: Sharing
    ) -> None:
        self.stream = Random(f"{setup.seed}/losses")
        self._setup, self._fabric = setup, setup.fabric
        self._wires, self._forwarding, self._sharing = wires, forwarding, sharing
        self._salt = mix(setup.seed)
        self._on: dict[Link, dict[Flow, None]] = defaultdict(dict)
        self._usually_on: dict[Link, list[Flow]] = defaultdict(list)
        self._displaced: dict[Flow, None] = {}
        self._sent_bytes = Counter[Port]()

    def place(self, stages: list[Stage]) -> None:
        flows = [flow for stage in stages for flow in stage.flows]
        if self._setup.port_loads and flows:
            self._pick_hash(flows)
        for flow in flows:
            flow.usual = flow.out, flow.back = self._trace(flow, healthy=True)
            for link in _links(flow):
                self._usually_on[link].append(flow)
            self._attach(flow)

    def uses(self, link: Link) -> bool:
        return bool(self._usually_on.get(link))

    def reassess(self, links: Iterable[Link]) -> None:
        for flow in dict.fromkeys(flow for link in links for flow in self._on.get(link, ())):
            self._detach(flow)
            self._attach(flow)

    def reroute(self, views: Iterable[Dead]) -> None:
        """A flow on its usual path stays there unless some node avoids a link of that path."""
        avoided = sorted({link for dead in views for link in dead}, key=lambda link: link.index)
        hit = (flow for link in avoided for flow in self._usually_on.get(link, ()))
        for flow in [*(self._displaced | dict.fromkeys(hit))]:
            self._retrace(flow)

    def move(self, flow: Flow, rail: int) -> None:
        flow.rail, flow.usual = rail, None
        self._retrace(flow)

    def sent_bytes(self, link: Link) -> tuple[int, int]:
        for flow in self._on.get(link, ()):
            self.count(flow)
        near, far = self._fabric.ends(link)
        return self._sent_bytes[near], self._sent_bytes[far]

    def count(self, flow: Flow) -> None:
        """Add what a flow has sent since it was last counted to its ports, and to its NAKs."""
        (old_bytes, old_packets), flow.counted = flow.counted, flow.stage.sent
        new_bytes, new_packets = flow.counted
        for port in flow.out.ports:
            self._sent_bytes[port] += new_bytes - old_bytes
        acks = new_packets // PACKETS_AN_ACK - old_packets // PACKETS_AN_ACK
        for port in flow.back.ports:
            self._sent_bytes[port] += acks * ACK_BYTES
        if flow.loss:
            flow.naks += (new_packets - old_packets) * max(0, flow.loss.gap - flow.loss.wait)

    def tries_until(self, chance: float) -> int:
        """How many tries pass before something with this chance happens."""
        if not 0 < chance < 1:
            return 0 if chance else NEVER_NS
        return int(min(math.log(1 - self.stream.random()) / math.log1p(-chance), NEVER_NS))

    def _pick_hash(self, flows: list[Flow]) -> None:
        paths = {flow: self._trace(flow, healthy=True)[0].ports for flow in flows}
        crossing = [flow for flow, ports in paths.items() if len(ports) > 2]
        on_a_nic = max(Counter(ports[:1] for ports in paths.values()).values())
        wanted = {port: _use(load * on_a_nic) for port, load in self._setup.port_loads.items()}
        first, errors = self._salt, {}
        for self._salt in range(first, first + _HASHES_TRIED):
            traced = [self._trace(flow, healthy=True) for flow in crossing]
            data = Counter(port for out, _ in traced for port in out.ports)
            acks = {port for _, back in traced for port in back.ports}
            uses = {port: _use(data[port] or _ACKS * (port in acks)) for port in wanted}
            errors[self._salt] = sum(abs(uses[port] - use) for port, use in wanted.items())
            if not errors[self._salt]:
                break
        self._salt = min(errors, key=errors.__getitem__)

    def _trace(self, flow: Flow, *, healthy: bool) -> tuple[Path, Path]:
        stage, trace = flow.stage, self._forwarding.trace
        parts = (stage.job.number, stage.distance, flow.rank, flow.index, flow.rail)
        key = reduce(lambda key, part: mix(key + part), parts, self._salt)
        return (
            trace(flow.sender, flow.receiver, flow.rail, key, healthy=healthy),
            trace(flow.receiver, flow.sender, flow.rail, mix(key), healthy=healthy),
        )

    def _retrace(self, flow: Flow) -> None:
        if (paths := self._trace(flow, healthy=False)) != (flow.out, flow.back):
            self._detach(flow)
            flow.out, flow.back = paths
            self._attach(flow)
        if paths == flow.usual:
            self._displaced.pop(flow, None)
        else:
            self._displaced[flow] = None

    def _detach(self, flow: Flow) -> None:
        self.count(flow)
        self._sharing.remove(flow)
        for link in _links(flow):
            del self._on[link][flow]
        flow.stage.delay_ns -= self._delay_ns(flow.out)
        flow.stage.broken.pop(flow, None)
        flow.stage.lossy.pop(flow, None)

    def _attach(self, flow: Flow) -> None:
        stage = flow.stage
        flow.delivers = self._works(flow, flow.out)
        flow.is_whole = flow.delivers and self._works(flow, flow.back)
        flow.loss = loss = self._loss(flow) if flow.is_whole and self._wires.loss else None
        if not flow.is_whole:
            stage.broken[flow] = None
        if loss:
            stage.lossy[flow] = None
            flow.waits_at = stage.sent[1] + self.tries_until(loss.wait)
            flow.tail_lost_in = stage.transfers + self.tries_until(loss.tail)
        stage.delay_ns += self._delay_ns(flow.out)
        for link in _links(flow):
            self._on[link][flow] = None
        weight = 1 + loss.gap * loss.resent if loss else 1
        self._sharing.add(flow, weight * len(stage.job.hosts) / len(stage.flows))

    def _works(self, flow: Flow, path: Path) -> bool:
        wires, job, fabric = self._wires, flow.stage.job, self._fabric
        if not (path.arrives and wires.cut.isdisjoint(path.ports)):
            return False
        if job.pinned and not (
            job.steered or fabric.is_mesh
        ):  # it takes only its own NIC's packets
            arrival = fabric.peer(path.ports[-1])
            if arrival not in fabric.nic_ports(arrival.node, flow.rail):
                return False
        return wires.black_holes.isdisjoint(path.ports)

    def _delay_ns(self, path: Path) -> int:
        return sum(self._wires.delay_ns(port.link) for port in path.ports)

    def _loss(self, flow: Flow) -> Loss | None:
        data, acks = (
            [self._wires.loss[port] for port in path.ports if port in self._wires.loss]
            for path in (flow.out, flow.back)
        )
        if not (data or acks) or not (roce := (job := flow.stage.job).roce):
            return None
        round_trip_ns = self._delay_ns(flow.out) + self._delay_ns(flow.back)
        row_bytes = job.size_bytes / len(job.hosts) / self._fabric.rails_shared_by(job.hosts)
        on_the_wire = flow.out.ports[0].link.rate_bps * round_trip_ns / 8e9
        window, mtu = flow.stage.window_bytes, roce.queue_pair.mtu
        ahead = min(window, 2 * row_bytes / roce.qps)
        in_flight = min(ahead, max(on_the_wire, min(row_bytes, _BURST_BYTES)) / roce.qps)
        sizes = (max(1, size / mtu) for size in (in_flight, ahead, window))
        return go_back_n(data, acks, mtu, Packets(*sizes), roce.queue_pair.retries.count)


def _use(flows: float) -> int:
    """Grades a port that sends this many flows' worth: nothing, only ACKs, one flow, or several.

    The grades are spaced by how much a mistake between them would change a stall.
    """
    return 0 if not flows else 4 if flows < 0.5 else 7 if flows < 1.5 else 8


def _links(flow: Flow) -> dict[Link, None]:
    return dict.fromkeys(port.link for path in (flow.out, flow.back) for port in path.ports)
