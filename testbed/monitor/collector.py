"""The program that streams every port's telemetry, as if over a management network.

A port's receive counters are read after its peer's transmit counters, so that a frame which passes
between the two readings never looks lost. A node whose software is stopped reports nothing.
"""

import errno
import time
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from testbed import journal
from testbed.fabric.graph import Port
from testbed.journal.telemetry import Policy
from testbed.linux import port_state
from testbed.linux.netlink import Netlink
from testbed.monitor.drainer import Drainer
from testbed.monitor.poll_loop import PollLoop
from testbed.monitor.sensor import Sensor
from testbed.runtime.drain_orders import DrainOrders
from testbed.runtime.optical_modules import OpticalModules
from testbed.runtime.program import Program, leave

_JITTER = 0.2  # of the interval


@dataclass(frozen=True)
class CollectorSettings:
    interval_ns: int
    seed: int = 1
    counters: bool = True
    optics: bool = True
    drain: Policy | None = None
    """What to do with a link whose module the optics rules say to replace."""


class _PortReading(NamedTuple):
    port: Port
    t_ns: int
    counts: port_state.PortCounts
    queue: port_state.QueueCounts
    speed_bps: int


class Collector:
    def __init__(self, program: Program) -> None:
        self._program, self._site = program, program.site
        self._settings: CollectorSettings = program.settings
        fabric = program.site.fabric
        self._ends = list(map(fabric.ends, fabric.links))
        ports = [port for ends in self._ends for port in ends]
        self._netlink: dict[str, Netlink] = {}
        for node, namespace in self._site.namespaces.items():
            with namespace.entered():
                self._netlink[node] = Netlink()
        self._modules = OpticalModules(fabric)
        self._sensors = {port: Sensor(port, self._settings.seed) for port in ports}
        self._losses_at_start = {port: self._counts(port).carrier_losses for port in ports}
        self._drainer = Drainer(self._settings.drain) if self._settings.drain else None
        self._orders = DrainOrders()
        self._loop = PollLoop(program)

    def run(self) -> None:
        """Poll every port until the control channel closes."""
        settings = self._settings
        self._program.ready(**{"optics": "modelled"} if settings.optics else {})
        for _ in self._loop.every(settings.interval_ns, _JITTER, Random(settings.seed)):
            rows = self._read_kernel()
            if settings.counters:
                self._report_counters(rows)
                self._loop.account("counters")
            if settings.optics:
                self._report_optics(rows)
                self._loop.account("optics")

    def _read_kernel(self) -> list[_PortReading]:
        rows = []
        for ends in self._ends:
            ports = [it for it in ends if it.node not in self._loop.stopped]
            t_ns = time.monotonic_ns()
            try:
                counts = list(map(self._counts, ports))
                again = self._counts(ports[0]) if len(ports) == 2 else None
            except OSError as error:
                if error.errno != errno.ENODEV:
                    raise
                continue  # a link with a port that was deleted by hand reports nothing more
            if again:
                counts[0] = counts[0]._replace(rx_frames=again.rx_frames, rx_bytes=again.rx_bytes)
            for port, port_counts in zip(ports, counts, strict=True):
                queue, rate_bps = port_state.queue_and_rate_bps(*self._device(port))
                rows.append(
                    _PortReading(port, t_ns, port_counts, queue, rate_bps or port.link.rate_bps)
                )
        return rows

    def _report_counters(self, rows: list[_PortReading]) -> None:
        for port, t_ns, counts, queue, _ in rows:
            reading = journal.Counters(
                t_ns,
                port.node,
                port.name,
                port.link.name,
                counts.carrier,
                counts.carrier_losses - self._losses_at_start[port],
                counts.tx_frames,
                counts.tx_bytes,
                counts.rx_frames,
                counts.rx_bytes,
                queue.drops,
                queue.queued_bytes,
            )
            self._program.journal.write(reading)

    def _report_optics(self, rows: list[_PortReading]) -> None:
        for port, _, counts, _, speed_bps in rows:
            wear, t_ns = self._modules.wear(port), time.monotonic_ns()
            reading = self._sensors[port].read(t_ns, wear, counts.carrier, speed_bps)
            self._program.journal.write(reading)
            if self._drainer and (order := self._drainer.on_reading(port, reading)):
                self._orders.send(order)

    def _counts(self, port: Port) -> port_state.PortCounts:
        return port_state.port_counts(*self._device(port))

    def _device(self, port: Port) -> tuple[Netlink, int]:
        return self._netlink[port.node], self._site.ifindex[port.id]


if __name__ == "__main__":
    Collector(Program.join()).run()
    leave()
