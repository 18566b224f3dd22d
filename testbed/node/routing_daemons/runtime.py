"""Runs one node's routing daemons as its detector. A link is up while carrier and session are.

Where BFD guards BGP, the verdict is that of BGP's session. BFD only has to be up before a trial
begins.
"""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import assert_never

from testbed.detect.machine import RoutingDaemons
from testbed.fabric.addresses import link_address
from testbed.fabric.graph import Fabric, Port
from testbed.fabric.routes import Router
from testbed.linux import priority
from testbed.node.combined_verdict import CombinedVerdict
from testbed.node.routing_daemons import bird, frr
from testbed.node.routing_daemons.frame_counter import FrameCounter
from testbed.node.routing_daemons.process import DaemonProcess, Invocation
from testbed.node.runtime import Listener, Usage
from testbed.runtime.environment import SCRATCH
from testbed.runtime.program import Power
from testbed.runtime.site import Site

_FRAME_BYTES = 66  # a BFD packet, or a bare acknowledgement of a BGP keepalive
_FRAMES_PER_CORE = {
    "frr": 1_500,
    "bird": 15_000,
}  # per second; FRR busy-waits before each of its timers


def crowded(daemons: RoutingDaemons, fabric: Fabric) -> bool:
    """Whether the daemons may need more than all the cores but one."""
    frames_per_s = 2e9 * len(fabric.links) / daemons.bfd.interval_ns if daemons.bfd else 0
    return frames_per_s > _FRAMES_PER_CORE[daemons.suite] * (len(os.sched_getaffinity(0)) - 1)


def _invocations(
    daemons: RoutingDaemons, site: Site, router: Router, node: str
) -> list[Invocation]:
    match daemons.suite:
        case "frr":
            return list(frr.invocations(daemons, router, node))
        case "bird":
            if daemons.bfd is None:
                raise ValueError("BIRD runs only BFD, so it needs BFD's timers")
            return [bird.invocation(daemons.bfd, site, node)]
        case _:
            assert_never(daemons.suite)


class DaemonRuntime:
    due_ns = None  # the daemons keep their own timers

    def __init__(
        self, site: Site, router: Router, node: str, daemons: RoutingDaemons, listener: Listener
    ) -> None:
        self._namespace, self._listener = site.namespaces[node], listener
        self._by_peer = {link_address(port.id ^ 1): port for port in site.fabric.ports[node]}
        self._invocations = _invocations(daemons, site, router, node)
        self._rt_priority = (
            priority.CROWDED_DAEMONS if crowded(daemons, site.fabric) else priority.DAEMONS
        )
        self._frame_counter = FrameCounter(self._namespace)
        self.sockets = [self._frame_counter.socket]
        self._processes: list[DaemonProcess] = []
        self._earlier_cpu_ns = 0
        self._bfd, self._running = daemons.bfd, False
        self._frames_due, self._counted_to_ns = 0.0, 0
        self.restart()

    def restart(self) -> None:
        self._earlier_cpu_ns = self.usage().cpu_ns
        for process in self._processes:
            process.kill()
        folder, ports = Path(tempfile.mkdtemp(dir=SCRATCH)), self._by_peer.values()
        self._processes = [
            DaemonProcess(one, self._namespace, folder, self._rt_priority)
            for one in self._invocations
        ]
        self.watched: dict[int, Callable[[], None]] = {
            process.log.fileno(): partial(self._read, process) for process in self._processes
        }
        self._down = {(p, port) for p in self._processes if p.has_sessions for port in ports}
        """The sessions that are not up, by daemon and port."""
        self._verdicts = CombinedVerdict(ports, self._listener)

    @property
    def ready(self) -> bool:
        return not self._down

    def usage(self) -> Usage:
        self._count_frames_due(time.monotonic_ns())
        frames = self._frame_counter.frames
        cpu_ns = self._earlier_cpu_ns + sum(process.cpu_ns for process in self._processes)
        periodic = (frames, int(self._frames_due)) if self._bfd else (0, 0)
        return Usage(frames, frames * _FRAME_BYTES, cpu_ns, *periodic)

    def on_timer(self, now_ns: int) -> None:
        pass

    def on_frame(self, port: Port, payload: bytes, now_ns: int) -> None:
        pass  # the daemons speak over IP

    def on_carrier(self, port: Port, present: bool, now_ns: int) -> None:
        self._verdicts.on_carrier(port, present, now_ns)

    def on_power(self, power: Power) -> None:
        """Note whether the daemons run. The lab freezes them with the node's other processes."""
        self._count_frames_due(time.monotonic_ns())
        self._running = power.software

    def _count_frames_due(self, until_ns: int) -> None:
        """Count a frame per interval for each BFD session that is up. A down one may slow."""
        if self._bfd and self._running:
            bfd = next(process for process in self._processes if process.has_sessions)
            sessions = sum((bfd, port) not in self._down for port in self._by_peer.values())
            self._frames_due += sessions * (until_ns - self._counted_to_ns) / self._bfd.interval_ns
        self._counted_to_ns = until_ns

    def _read(self, process: DaemonProcess) -> None:
        for peer, up, t_ns in process.changes():
            if port := self._by_peer.get(peer):
                self._count_frames_due(t_ns)
                (self._down.discard if up else self._down.add)((process, port))
                if process is self._processes[-1]:
                    self._verdicts.on_detector(port, up, t_ns)
