"""One node's daemons as its detector. A link is up while its carrier and its session are.

Where BFD guards BGP, the session is BGP's: BFD only has to be up before a trial begins.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from testbed.detect.machine import RealPeer
from testbed.fabric.addresses import link_address
from testbed.fabric.graph import Port
from testbed.fabric.routes import Router
from testbed.lab.site import SCRATCH, Site
from testbed.node.peers import bird, frr
from testbed.node.peers.meter import Meter
from testbed.node.peers.process import Process
from testbed.node.runtime import OnVerdict, Usage

_FRAME_BYTES = 66  # a BFD packet, or a bare acknowledgement of a BGP keepalive
_CARRIER = "carrier"


class PeerRuntime:
    due_ns = None  # the daemons keep their own timers

    def __init__(
        self, site: Site, router: Router, node: str, peer: RealPeer, on_verdict: OnVerdict
    ) -> None:
        self._on_verdict = on_verdict
        self._by_peer = {link_address(port.id ^ 1): port for port in site.fabric.ports[node]}
        self._meter = Meter(site.namespaces[node])
        self.sockets = [self._meter.socket]
        self.watched: dict[int, Callable[[], None]] = {}
        self._down: dict[str, set[Port]] = {_CARRIER: set()}
        """For the carrier and for each daemon with sessions, the ports that it says are down."""
        self._processes = []
        folder = Path(tempfile.mkdtemp(dir=SCRATCH))
        for invocation in (
            [bird.invocation(peer.bfd, site, node)]
            if peer.suite == "bird" and peer.bfd
            else frr.invocations(peer, router, node)
        ):
            process = Process(invocation, site.namespaces[node], folder)
            self._processes.append(process)
            self.watched[process.log.fileno()] = partial(self._read, invocation.program, process)
            if invocation.change:
                self._down[invocation.program] = set(self._by_peer.values())
                self._judges = (_CARRIER, invocation.program)

    @property
    def armed(self) -> bool:
        return not any(self._down.values())

    def usage(self) -> Usage:
        frames = self._meter.frames
        return Usage(frames, frames * _FRAME_BYTES, sum(p.cpu_ns for p in self._processes))

    def on_timer(self, now_ns: int) -> None:
        pass

    def on_frame(self, port: Port, payload: bytes, now_ns: int) -> None:
        pass  # the daemons speak over IP

    def on_carrier(self, port: Port, present: bool, now_ns: int) -> None:
        self._hear(_CARRIER, port, present, now_ns)

    def on_power(self, on: bool) -> None:
        pass  # they are the node's processes, and freeze with the rest

    def _read(self, name: str, process: Process) -> None:
        for change in process.changes():
            if port := self._by_peer.get(change.peer):
                self._hear(name, port, change.up, change.t_ns)

    def _hear(self, source: str, port: Port, up: bool, t_ns: int) -> None:
        was_up = self._is_up(port)
        (self._down[source].discard if up else self._down[source].add)(port)
        if self._is_up(port) != was_up:
            self._on_verdict(port, not was_up, t_ns)

    def _is_up(self, port: Port) -> bool:
        return not any(port in self._down[judge] for judge in self._judges)
