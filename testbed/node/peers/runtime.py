"""One node's daemons as its detector. A link is up while its carrier and its session are.

Where BFD guards BGP, the session is BGP's: BFD only has to be up before a trial begins.
"""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import assert_never

from testbed.detect.machine import RealPeer
from testbed.fabric.addresses import link_address
from testbed.fabric.graph import Fabric, Port
from testbed.fabric.routes import Router
from testbed.linux import priority
from testbed.node.combined_verdict import CombinedVerdict
from testbed.node.peers import bird, frr
from testbed.node.peers.meter import Meter
from testbed.node.peers.process import Invocation, Process
from testbed.node.runtime import Listener, Usage
from testbed.runtime.environment import SCRATCH
from testbed.runtime.program import Power
from testbed.runtime.site import Site

_FRAME_BYTES = 66  # a BFD packet, or a bare acknowledgement of a BGP keepalive
_FRAMES_A_CORE = {"frr": 1_500, "bird": 15_000}  # a second; FRR spins before each of its timers


def crowded(peer: RealPeer, fabric: Fabric) -> bool:
    """Whether the daemons may need more than all the cores but one."""
    frames_per_s = 2e9 * len(fabric.links) / peer.bfd.interval_ns if peer.bfd else 0
    return frames_per_s > _FRAMES_A_CORE[peer.suite] * (len(os.sched_getaffinity(0)) - 1)


def _invocations(peer: RealPeer, site: Site, router: Router, node: str) -> list[Invocation]:
    match peer.suite:
        case "frr":
            return list(frr.invocations(peer, router, node))
        case "bird":
            if peer.bfd is None:
                raise ValueError("BIRD runs only BFD, so it needs BFD's timers")
            return [bird.invocation(peer.bfd, site, node)]
        case _:
            assert_never(peer.suite)


class PeerRuntime:
    due_ns = None  # the daemons keep their own timers

    def __init__(
        self, site: Site, router: Router, node: str, peer: RealPeer, listener: Listener
    ) -> None:
        self._namespace, self._listener = site.namespaces[node], listener
        self._by_peer = {link_address(port.id ^ 1): port for port in site.fabric.ports[node]}
        self._invocations = _invocations(peer, site, router, node)
        self._rank = priority.CROWDED_DAEMONS if crowded(peer, site.fabric) else priority.DAEMONS
        self._meter = Meter(self._namespace)
        self.sockets = [self._meter.socket]
        self._processes: list[Process] = []
        self._earlier_cpu_ns = 0
        self._bfd, self._running = peer.bfd, False
        self._frames_due, self._counted_to_ns = 0.0, 0
        self.restart()

    def restart(self) -> None:
        self._earlier_cpu_ns = self.usage().cpu_ns
        for process in self._processes:
            process.kill()
        folder, ports = Path(tempfile.mkdtemp(dir=SCRATCH)), self._by_peer.values()
        self._processes = [
            Process(one, self._namespace, folder, self._rank) for one in self._invocations
        ]
        self.watched: dict[int, Callable[[], None]] = {
            process.log.fileno(): partial(self._read, process) for process in self._processes
        }
        self._down = {(p, port) for p in self._processes if p.has_sessions for port in ports}
        """The sessions that are not up, by daemon and port."""
        self._witnesses = CombinedVerdict(ports, self._listener)

    @property
    def armed(self) -> bool:
        return not self._down

    def usage(self) -> Usage:
        self._count_frames_due(time.monotonic_ns())
        frames = self._meter.frames
        cpu_ns = self._earlier_cpu_ns + sum(process.cpu_ns for process in self._processes)
        periodic = (frames, int(self._frames_due)) if self._bfd else (0, 0)
        return Usage(frames, frames * _FRAME_BYTES, cpu_ns, *periodic)

    def on_timer(self, now_ns: int) -> None:
        pass

    def on_frame(self, port: Port, payload: bytes, now_ns: int) -> None:
        pass  # the daemons speak over IP

    def on_carrier(self, port: Port, present: bool, now_ns: int) -> None:
        self._witnesses.on_carrier(port, present, now_ns)

    def on_power(self, power: Power) -> None:
        """The daemons are the node's processes, and freeze with the rest."""
        self._count_frames_due(time.monotonic_ns())
        self._running = power.software

    def _count_frames_due(self, until_ns: int) -> None:
        """A BFD session owes a frame in each interval while it is up. Down, it may go slower."""
        if self._bfd and self._running:
            bfd = next(process for process in self._processes if process.has_sessions)
            sessions = sum((bfd, port) not in self._down for port in self._by_peer.values())
            self._frames_due += sessions * (until_ns - self._counted_to_ns) / self._bfd.interval_ns
        self._counted_to_ns = until_ns

    def _read(self, process: Process) -> None:
        for peer, up, t_ns in process.changes():
            if port := self._by_peer.get(peer):
                self._count_frames_due(t_ns)
                (self._down.discard if up else self._down.add)((process, port))
                if process is self._processes[-1]:
                    self._witnesses.on_detector(port, up, t_ns)
