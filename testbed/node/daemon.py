"""The program that runs every node's station, in one process and one thread.

They share a process because a detector that counts rounds cannot tell a descheduled peer from a
dead link; here all of them pause together. They share nothing else, and can be stopped singly.
Waiting frames are always read before a timer fires, so no verdict is due to an unread frame.
"""

import gc
import os
import select
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from testbed import journal
from testbed.fabric.graph import Link
from testbed.fabric.routes import Router
from testbed.linux import priority
from testbed.node.kernel.pacing import Pacing
from testbed.node.kernel.runtime import KernelRuntime
from testbed.node.node import Node
from testbed.runtime.drain_orders import DrainOrders
from testbed.runtime.program import Power, Program, leave

_COST_EVERY_NS = 250_000_000
_MOST_PASSES = 64  # over the sockets, before timers get their turn whatever is waiting


class Daemon:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._epoll = select.epoll()  # first, since `select` needs its descriptor to be low
        over_delays = bool(program.site.fabric.physical.delay_ns)
        self._awaits_delays = over_delays and program.settings.detector.runtime == "user"
        self._pacing = Pacing(over_delays)
        self._handlers: dict[int, Callable[[], None]] = {}
        self._watch(program.control.fileno(), self._on_control)
        self._orders, self._refused = DrainOrders(), set[Link]()
        self._watch(self._orders.fd, self._on_orders)
        site, router = program.site, Router(program.site.fabric)
        self._stations = {
            name: Node(name, site, router, program.settings, program.journal)
            for name in site.fabric.nodes
        }
        self._powered: dict[str, Node] = {}
        for name in self._stations:
            self._switch(Power(name))
        runtimes = [station.runtime for station in self._stations.values()]
        if in_kernel := [runtime for runtime in runtimes if isinstance(runtime, KernelRuntime)]:
            self._pacing.start(program.settings.detector.start, in_kernel)
        self._urgent, self._in_kernel = select.epoll(), bool(in_kernel)
        for fd in (program.control.fileno(), *(fd for r in in_kernel for fd in r.watched)):
            self._urgent.register(fd, select.EPOLLIN)
        self._stopping = False

    def run(self, scheduling: str) -> None:
        """Until the control channel closes."""
        armed, cost_due_ns = False, 0
        while not self._stopping:
            self._read_sockets()
            self._fire_timers()
            for station in self._powered.values():
                if station.agent.must_respond:
                    self._take_verdicts()
                    station.agent.respond()
            if not armed and (armed := all(s.armed for s in self._powered.values())):
                self._program.ready(agents=scheduling)
            if time.monotonic_ns() >= cost_due_ns:
                cost_due_ns = self._record_cost() + _COST_EVERY_NS
            dues = [due for s in self._powered.values() if (due := s.due_ns) is not None]
            wait_ns = min([cost_due_ns, *dues]) - time.monotonic_ns()
            # epoll itself would round the wait up to a millisecond.
            select.select([self._epoll], [], [], 0 if self._stopping else max(0, wait_ns) / 1e9)
        self._record_cost()

    def _read_sockets(self) -> None:
        for _ in range(_MOST_PASSES):
            if not (ready := self._epoll.poll(0)):
                return
            # The control channel is the lowest, so a node that has failed does nothing more.
            for fd, _ in sorted(ready):
                self._take_verdicts()
                if handle := self._handlers.get(fd):
                    handle()

    def _take_verdicts(self) -> None:
        """The kernel's verdicts wait for no other node's work, but only for the control channel."""
        if not self._in_kernel:
            return
        ready = [fd for fd, _ in self._urgent.poll(0)]
        if self._program.control.fileno() not in ready:
            for fd in ready:
                if handle := self._handlers.get(fd):
                    handle()

    def _fire_timers(self) -> None:
        now_ns = time.monotonic_ns()
        dues = (station.due_ns for station in self._powered.values())
        if self._awaits_delays and any(due is not None and due <= now_ns for due in dues):
            priority.wait_for_relay()
            self._read_sockets()
        for station in self._powered.values():
            if (due_ns := station.due_ns) is not None and due_ns <= now_ns:
                station.on_timer(now_ns)
        self._read_sockets()

    def _on_control(self) -> None:
        try:
            self._switch(self._program.control.recv())
        except (EOFError, ConnectionError):
            self._stopping = True
            self._unwatch(self._program.control.fileno())

    def _on_orders(self) -> None:
        """One of the link's ends decides by its own view, and then every node is configured."""
        for policy, index, reason, lifted in self._orders.receive():
            link = self._program.site.fabric.links[index]
            ends = (self._powered[end.node].agent for end in link.ends if end.node in self._powered)
            if (judge := next(ends, None)) is None or lifted != (link in judge.drains):
                continue
            remedy = journal.Remedy(time.monotonic_ns(), policy, link.name, reason, lifted=lifted)
            if lifted or judge.drains.allows(link, judge.view.dead):
                self._program.journal.write(remedy)
                for station in self._stations.values():
                    station.agent.drain(link, not lifted)
            elif link not in self._refused:
                self._refused.add(link)
                self._program.journal.write(replace(remedy, refused="it is the last path"))

    def _switch(self, power: Power) -> None:
        station = self._stations[power.node]
        if power.afresh:
            station.restart()
        station.runtime.on_power(power)
        if power.software and power.node not in self._powered:
            self._powered[power.node] = station
            for fd, handler in station.watched.items():
                self._watch(fd, handler)
        elif not power.software and power.node in self._powered:
            del self._powered[power.node]
            for fd in station.watched:
                self._unwatch(fd)

    def _watch(self, fd: int, handler: Callable[[], None]) -> None:
        self._handlers[fd] = handler
        self._epoll.register(fd, select.EPOLLIN)

    def _unwatch(self, fd: int) -> None:
        del self._handlers[fd]
        self._epoll.unregister(fd)

    def _record_cost(self) -> int:
        now_ns = time.monotonic_ns()
        for station in self._stations.values():
            station.logbook.flush()
        usages = [self._pacing.usage(), *(s.runtime.usage() for s in self._stations.values())]
        frames, sent_bytes, cpu_ns, sent, due = map(sum, zip(*usages, strict=True))
        cpu_ns += time.process_time_ns()
        cores = len(os.sched_getaffinity(0))
        self._program.journal.write(
            journal.Cost(now_ns, cpu_ns, frames, sent_bytes, sent, due, cores)
        )
        return now_ns

    def close(self) -> None:
        """Each packet socket waits for a grace period as it closes, so they wait together."""
        self._pacing.stop()
        with ThreadPoolExecutor(64) as pool:
            for station in self._stations.values():
                for packet_socket in (station.ports.frames, *station.runtime.sockets):
                    pool.submit(packet_socket.close)


def main() -> None:
    daemon = Daemon(Program.join())
    gc.freeze()
    with priority.real_time(priority.AGENTS) as granted:
        daemon.run("real-time" if granted else "best effort")
    daemon.close()
    leave()


if __name__ == "__main__":
    main()
