"""The program that gives the nodes clocks that stray, and probes every link in both directions.

A node whose software is stopped neither sends nor records.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from random import Random as Stream
from typing import NamedTuple

from testbed import journal
from testbed.linux import timestamps
from testbed.monitor.flights import Flights
from testbed.monitor.prober import Prober
from testbed.monitor.rounds import Rounds
from testbed.runtime.program import Program, leave

_JITTER = 0.5  # of the interval
_BATCH_NS = 1_000_000_000


class Skew(NamedTuple):
    offset_ns: int
    drift_ppm: float


@dataclass(frozen=True)
class MeshSettings:
    interval_ns: int
    skews: dict[str, Skew]
    seed: int = 1


class Mesh:
    def __init__(self, program: Program) -> None:
        self._program, fabric = program, program.site.fabric
        self._settings: MeshSettings = program.settings
        self._ports = [port for link in fabric.links for port in fabric.ends(link)]
        self._probers = {node: Prober(program.site, node) for node in fabric.nodes}
        self._stream = Stream(f"{self._settings.seed}/mesh")
        now_ns, skews = time.monotonic_ns(), self._settings.skews
        clocks = {node: journal.Clock(now_ns, node, *skew) for node, skew in skews.items()}
        for clock in clocks.values():
            program.journal.write(clock)
        self._flights = Flights(clocks)
        self._rounds = Rounds(program, self._hear_all)

    def run(self) -> None:
        """Until the control channel closes."""
        written_ns = time.monotonic_ns()
        self._program.ready()
        for _ in self._rounds.every(self._settings.interval_ns, _JITTER, self._stream):
            self._send_all()
            self._hear_all()
            if (now_ns := time.monotonic_ns()) - written_ns >= _BATCH_NS:
                self._write(written_ns := now_ns)
        now_ns = time.monotonic_ns()
        self._hear_all()
        self._write(now_ns, last=True)
        self._close()

    def _send_all(self) -> None:
        # The first few meet cold caches and take longer, which must not always be one direction.
        self._stream.shuffle(self._ports)
        for port in self._ports:
            if (node := port.node) not in self._rounds.stopped:
                self._probers[node].send(port, self._flights.send(port, time.monotonic_ns()))

    def _hear_all(self) -> None:
        """Arrivals are read first and told last, so that none is ahead of its own departure."""
        lead_ns = timestamps.wall_offset_ns()
        arrivals = [arrival for prober in self._probers.values() for arrival in prober.arrivals()]
        for node, prober in self._probers.items():
            for payload, wall_ns in prober.departures():
                if node not in self._rounds.stopped:
                    self._flights.depart(payload, wall_ns - lead_ns)
        for payload, wall_ns, port in arrivals:
            if port.node not in self._rounds.stopped:
                self._flights.arrive(payload, wall_ns - lead_ns, port)

    def _write(self, now_ns: int, *, last: bool = False) -> None:
        for probes in self._flights.settle(now_ns, last=last):
            self._program.journal.write(probes)
        self._rounds.account("clocks")

    def _close(self) -> None:
        """Each packet socket waits for a grace period as it closes, so they wait together."""
        with ThreadPoolExecutor(64) as pool:
            for prober in self._probers.values():
                pool.submit(prober.close)


if __name__ == "__main__":
    Mesh(Program.join()).run()
    leave()
