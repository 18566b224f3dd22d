"""One node, assembled: its ports, its detector runtime and its agent. Stations share no state."""

import time
from dataclasses import dataclass

from testbed.detect.machine import Detector, InKernel, RealPeer
from testbed.detect.policy import Gate
from testbed.detect.wire import Protocol
from testbed.fabric.graph import Port
from testbed.fabric.routes import Router
from testbed.journal import Writer
from testbed.lab.kernel.fib import Fib
from testbed.lab.site import Site
from testbed.node.agent import Agent
from testbed.node.kernel.runtime import KernelRuntime
from testbed.node.peers.routes import ForeignRoutes
from testbed.node.peers.runtime import PeerRuntime
from testbed.node.ports import Ports
from testbed.node.response import RESPONSES
from testbed.node.runtime import Runtime
from testbed.node.user import UserRuntime

_LINK_STATE = bytes([Protocol.LINK_STATE])


@dataclass(frozen=True)
class NodeSettings:
    detector: Detector
    response: str
    seed: int


class Station:
    def __init__(
        self, name: str, site: Site, router: Router, settings: NodeSettings, journal: Writer
    ) -> None:
        self.ports = Ports(site, name)
        fib = Fib(self.ports.netlink, site.ifindex, site.tcp, installed=router.table(name))
        owned = settings.detector.owns_routes
        self._foreign = ForeignRoutes(site, router, name, fib) if owned else None
        response = RESPONSES["none" if owned else settings.response](name, router, fib)
        send = self.ports.send
        self.agent = Agent(name, site.fabric, response, send, journal.write, time.monotonic_ns)
        ports, start, seed = site.fabric.ports[name], settings.detector.start, settings.seed
        self._by_id = {port.id: port for port in ports}
        self._gate = Gate(settings.detector.policy) if settings.detector.policy else None
        self.runtime: Runtime
        if isinstance(start, InKernel):
            self.runtime = KernelRuntime(site, name, start, seed, self._on_verdict)
        elif isinstance(start, RealPeer):
            self.runtime = PeerRuntime(site, router, name, start, self._on_verdict)
        else:
            self.runtime = UserRuntime(ports, start, seed, send, self._on_verdict)
        self.watched = {self.ports.frames.fileno(): self._on_frames, **self.runtime.watched}
        """The node's descriptors, and what to call when each is readable."""
        if self._foreign:
            self.watched[self._foreign.events.socket.fileno()] = self._on_route_events
        self._carrier = dict.fromkeys(ports, True)
        if settings.detector.heeds_carrier:
            self.watched[self.ports.link_events.socket.fileno()] = self._on_link_events
            self._on_carrier(self.ports.carriers())

    @property
    def armed(self) -> bool:
        return self.runtime.armed and (self._foreign is None or self._foreign.complete)

    @property
    def due_ns(self) -> int | None:
        dues = (self.runtime.due_ns, self.agent.due_ns, self._gate.due_ns if self._gate else None)
        return None if dues == (None, None, None) else min(due for due in dues if due is not None)

    def on_timer(self, now_ns: int) -> None:
        self.runtime.on_timer(now_ns)
        self.agent.on_timer(now_ns)
        for port_id in self._gate.release(now_ns) if self._gate else ():
            self.agent.on_verdict(self._by_id[port_id], True)

    def _on_verdict(self, port: Port, up: bool, t_ns: int | None) -> None:
        if not self._gate or self._gate.passes(port.id, up, t_ns or time.monotonic_ns()):
            self.agent.on_verdict(port, up, t_ns)

    def _on_frames(self) -> None:
        now_ns = time.monotonic_ns()
        for port, payload in self.ports.receive():
            if payload.startswith(_LINK_STATE):
                self.agent.on_frame(port, payload)
            else:
                self.runtime.on_frame(port, payload, now_ns)

    def _on_route_events(self) -> None:
        if self._foreign:
            self._foreign.drain()
            self.agent.on_foreign_route()

    def _on_link_events(self) -> None:
        self._on_carrier(self.ports.carrier_events())

    def _on_carrier(self, readings: list[tuple[Port, bool]]) -> None:
        for port, present in readings:
            if present != self._carrier[port]:
                self._carrier[port] = present
                self.runtime.on_carrier(port, present, time.monotonic_ns())
