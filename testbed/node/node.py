"""One node: its ports, its detector's runtime and its agent. Nodes share no state."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import assert_never

from testbed import journal
from testbed.detect.machine import Detector, InKernel, ProbeMesh, RoutingDaemons
from testbed.detect.policy import PolicyFilter
from testbed.detect.wire import Protocol
from testbed.fabric.graph import Port
from testbed.fabric.routes import Router
from testbed.linux.fib import Change, Fib
from testbed.node.agent import Agent
from testbed.node.clock import LAB_CLOCK, NodeClock
from testbed.node.kernel.runtime import KernelRuntime
from testbed.node.ports import Ports
from testbed.node.probe.runtime import ProbeRuntime
from testbed.node.response import RESPONSES, Tell
from testbed.node.route_log import RouteLog
from testbed.node.routing_daemons.runtime import DaemonRuntime
from testbed.node.runtime import Runtime
from testbed.node.user import UserRuntime
from testbed.runtime.host_view import HostView
from testbed.runtime.site import Site
from testbed.spec.responses import RESPONSE_KINDS

_LINK_STATE = bytes([Protocol.LINK_STATE])


@dataclass(frozen=True)
class NodeSettings:
    """What the node daemon is launched with. All nodes get the same."""

    detector: Detector
    response: str
    seed: int


class Node:
    """Connects the node's parts, and is its runtime's `Listener`."""

    def __init__(
        self, name: str, site: Site, router: Router, settings: NodeSettings, writer: journal.Writer
    ) -> None:
        self._name, self._fabric, self._detector = name, site.fabric, settings.detector
        self._journal, self.ports = writer, Ports(site, name)
        self.route_log = RouteLog(name, writer)
        healthy = router.table(name)
        self._log_routes(None, Change({}, healthy, list(healthy), []))
        fib = site.fib(self.ports.netlink, healthy, self._log_routes)
        tells = site.fabric.is_host(name) and RESPONSE_KINDS[settings.response].steers_ranks
        tell = HostView(site.fabric, name).post if tells else lambda dead: None
        self.agent = self._agent(router, settings.response, fib, tell)
        self._by_id = {port.id: port for port in site.fabric.ports[name]}
        self.runtime = self._runtime(site, router, settings.seed)
        self._fibs = [fib, self.runtime.fib] if isinstance(self.runtime, ProbeRuntime) else [fib]
        self._start(self._read_carriers())

    def restart(self) -> None:
        """Start again after a reboot."""
        if reset := self.ports.discard_waiting():
            self._restore_routes(reset)
        self.runtime.restart()
        carriers = self._read_carriers()
        dark = {port for port, present in carriers if not present}
        self.agent.restart(set(self._by_id.values()) - dark if self._detector.starts_up else ())
        self._start(carriers)

    @property
    def watched(self) -> dict[int, Callable[[], None]]:
        """The node's descriptors, and what to call when each is readable."""
        watched = {self.ports.frames.fileno(): self._on_frames, **self.runtime.watched}
        watched[self.ports.link_events.socket.fileno()] = self._on_link_events
        return watched

    @property
    def ready(self) -> bool:
        """Whether all the node's sessions are up."""
        return self.runtime.ready

    @property
    def due_ns(self) -> int | None:
        held_ns = self._policy_filter.due_ns if self._policy_filter else None
        due = (self.runtime.due_ns, self.agent.due_ns, held_ns)
        return None if due == (None, None, None) else min(ns for ns in due if ns is not None)

    @property
    def has_backlog(self) -> bool:
        return self.agent.has_backlog or self.route_log.has_backlog

    def clear_backlog(self) -> None:
        """Do what no reroute waits for: the rest of the flooding, and the journal."""
        if self.agent.has_backlog:
            self.agent.send_backlog()
        self.route_log.flush()

    def on_timer(self, now_ns: int) -> None:
        self.runtime.on_timer(now_ns)
        self.agent.on_timer(now_ns)
        for port_id in self._policy_filter.release(now_ns) if self._policy_filter else ():
            self._pass_verdict(self._by_id[port_id], True)

    def on_verdict(self, port: Port, up: bool, t_ns: int | None = None) -> None:
        if not self._policy_filter or self._policy_filter.passes(
            port.id, up, t_ns or time.monotonic_ns()
        ):
            self._pass_verdict(port, up, t_ns)

    def on_wrong_peer(self, port: Port, port_id: int, t_ns: int | None = None) -> None:
        links = self._fabric.links
        in_plan = port_id < 2 * len(links)
        actual_peer = links[port_id // 2].ends[port_id % 2] if in_plan else "a stranger"
        found = (port.link.name, f"{port.node}:{port.name}", str(actual_peer))
        self._journal.write(journal.Miswired(t_ns or time.monotonic_ns(), *found))

    def _pass_verdict(self, port: Port, up: bool, t_ns: int | None = None) -> None:
        """Act on a verdict that no policy holds back."""
        self.agent.on_verdict(port, up, t_ns)

    def _agent(self, router: Router, response: str, fib: Fib, tell: Tell) -> Agent:
        if RESPONSE_KINDS[response].moves_routes:
            router.prepare(self._name)
        respond = RESPONSES[response](self._name, router, fib, tell)
        wiring = respond, self.ports.send, self.route_log.note, time.monotonic_ns
        return Agent(self._name, self._fabric, *wiring, self._detector.grace_ns)

    def _runtime(self, site: Site, router: Router, seed: int) -> Runtime:
        name, start = self._name, self._detector.start
        drift_ppb = self._detector.drift_ppb
        clock = LAB_CLOCK if drift_ppb is None else NodeClock.drawn(seed, name, drift_ppb)
        if callable(start):
            ports, interval_ns = site.fabric.ports[name], self._detector.interval_ns
            return UserRuntime(ports, start, interval_ns, seed, self.ports.send, self, clock)
        match start:
            case InKernel():
                return KernelRuntime(site, name, start, seed, clock, self)
            case RoutingDaemons():
                return DaemonRuntime(site, name, start, self)
            case ProbeMesh():
                return ProbeRuntime(site, name, start, self.ports, self)
            case _:
                assert_never(start)

    def _read_carriers(self) -> list[tuple[Port, bool]]:
        return self.ports.carriers() if self._detector.heeds_carrier else []

    def _start(self, carriers: list[tuple[Port, bool]]) -> None:
        self._policy_filter = PolicyFilter(self._detector.policy) if self._detector.policy else None
        self._carrier = dict.fromkeys(self._by_id.values(), True)
        self._on_carrier(carriers)

    def _log_routes(self, arrivals: Port | None, change: Change) -> None:
        self.route_log.record(arrivals, change.new, change.prefixes)

    def _on_frames(self) -> None:
        now_ns = time.monotonic_ns()
        for port, payload in self.ports.receive():
            if payload.startswith(_LINK_STATE):
                self.agent.on_frame(port, payload)
            else:
                self.runtime.on_frame(port, payload, now_ns)

    def _on_link_events(self) -> None:
        """Put back the routes that a port reset removed, and tell the detector about carrier."""
        events = self.ports.take_link_events()
        if events.reset:
            self._restore_routes(events.reset)
        if self._detector.heeds_carrier:
            self._on_carrier(events.carriers)

    def _restore_routes(self, ports: list[Port]) -> None:
        for fib in self._fibs:
            fib.restore(ports)

    def _on_carrier(self, readings: list[tuple[Port, bool]]) -> None:
        for port, present in readings:
            if present != self._carrier[port]:
                self._carrier[port] = present
                self.runtime.on_carrier(port, present, time.monotonic_ns())
