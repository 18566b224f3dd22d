"""The program that models the nodes' drifting clocks, and times probes both ways on every link.

A node whose software is stopped neither sends nor records.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from testbed import journal
from testbed.linux import timestamps
from testbed.monitor.poll_loop import PollLoop
from testbed.monitor.probe_matcher import ProbeMatcher
from testbed.monitor.probe_socket import ProbeSocket
from testbed.runtime.program import Program, leave

_JITTER = 0.5  # of the interval
_BATCH_NS = 1_000_000_000


class Skew(NamedTuple):
    """How far a node's clock is from true time, and how fast it drifts."""

    offset_ns: int
    drift_ppm: float


@dataclass(frozen=True)
class ClockProbeSettings:
    interval_ns: int
    skews: dict[str, Skew]
    seed: int = 1


class ClockProber:
    def __init__(self, program: Program) -> None:
        self._program, fabric = program, program.site.fabric
        self._settings: ClockProbeSettings = program.settings
        self._ports = [port for link in fabric.links for port in fabric.ends(link)]
        self._sockets = {node: ProbeSocket(program.site, node) for node in fabric.nodes}
        self._stream = Random(f"{self._settings.seed}/mesh")
        now_ns, skews = time.monotonic_ns(), self._settings.skews
        clocks = {node: journal.Clock(now_ns, node, *skew) for node, skew in skews.items()}
        for clock in clocks.values():
            program.journal.write(clock)
        self._matcher = ProbeMatcher(clocks)
        self._loop = PollLoop(program, self._receive_all)

    def run(self) -> None:
        """Probe every link until the control channel closes."""
        written_ns = time.monotonic_ns()
        self._program.ready()
        for _ in self._loop.every(self._settings.interval_ns, _JITTER, self._stream):
            self._send_all()
            self._receive_all()
            if (now_ns := time.monotonic_ns()) - written_ns >= _BATCH_NS:
                self._write(written_ns := now_ns)
        now_ns = time.monotonic_ns()
        self._receive_all()
        self._write(now_ns, last=True)
        self._close()

    def _send_all(self) -> None:
        # The first few probes meet cold caches and take longer, so no port is always first.
        self._stream.shuffle(self._ports)
        for port in self._ports:
            if (node := port.node) not in self._loop.stopped:
                self._sockets[node].send(port, self._matcher.send(port, time.monotonic_ns()))

    def _receive_all(self) -> None:
        """Read arrivals first and record them last, so that each follows its own departure."""
        lead_ns = timestamps.wall_offset_ns()
        arrivals = [
            arrival
            for probe_socket in self._sockets.values()
            for arrival in probe_socket.arrivals()
        ]
        for node, probe_socket in self._sockets.items():
            for payload, wall_ns in probe_socket.departures():
                if node not in self._loop.stopped:
                    self._matcher.on_departure(payload, wall_ns - lead_ns)
        for payload, wall_ns, port in arrivals:
            if port.node not in self._loop.stopped:
                self._matcher.on_arrival(payload, wall_ns - lead_ns, port)

    def _write(self, now_ns: int, *, last: bool = False) -> None:
        for probes in self._matcher.collect(now_ns, last=last):
            self._program.journal.write(probes)
        self._loop.account("clocks")

    def _close(self) -> None:
        """Close the packet sockets in parallel, since each waits for an RCU grace period."""
        with ThreadPoolExecutor(64) as pool:
            for probe_socket in self._sockets.values():
                pool.submit(probe_socket.close)


if __name__ == "__main__":
    ClockProber(Program.join()).run()
    leave()
