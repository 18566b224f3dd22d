"""The program that runs every node's software, in one process and one thread.

The nodes share a process because a detector that counts rounds cannot tell a descheduled peer from
a dead link; here all of them pause together. They share nothing else, and can be stopped singly.
Waiting frames are always read before a timer fires, so no verdict is due to an unread frame.

Work is done in order of urgency: verdicts, frames, timers, responses, and last each node's backlog.
"""

import gc
import os
import select
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from testbed import journal
from testbed.fabric.graph import Link
from testbed.fabric.routes import Router
from testbed.linux import priority
from testbed.node.kernel.pacer_process import PacerProcess
from testbed.node.kernel.runtime import KernelRuntime
from testbed.node.node import Node
from testbed.node.routed_node import RoutedNode
from testbed.node.settling import Settling
from testbed.node.timers import Timers
from testbed.runtime.drain_orders import DrainOrders
from testbed.runtime.program import Power, Program, leave
from testbed.spec.responses import RESPONSE_KINDS

_COST_EVERY_NS = 250_000_000
_MAX_PASSES = 64  # over the sockets, before the timers run even if frames are still waiting
_BACKLOG_SLICE_NS = 500_000  # between timers, so that busy detectors cannot starve the flooding


class NodeDaemon:
    """The event loop over all nodes' sockets and timers."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._epoll = select.epoll()  # first, since `select` needs its descriptor to be low
        has_delays = bool(program.site.fabric.physical.delay_ns)
        self._waits_for_relays = has_delays and program.settings.detector.runtime == "user"
        self._pacer_process = PacerProcess(has_delays)
        self._handlers: dict[int, tuple[Callable[[], None], str | None]] = {}
        """For each descriptor, what to call when it is readable, and the node that it is for."""
        self._timers = Timers()
        self._must_respond: dict[str, Node] = {}
        self._backlog: dict[str, Node] = {}
        """These two are queues of running nodes, oldest first."""
        self._watch(program.control.fileno(), self._on_control)
        self._orders, self._refused = DrainOrders(), set[Link]()
        self._watch(self._orders.fd, self._on_drain_orders)
        fabric, steers = program.site.fabric, RESPONSE_KINDS[program.settings.response].steers_ranks
        site = replace(program.site, fabric=fabric.with_pins(fabric.pinned, hold=not steers))
        router = Router(site.fabric)
        wiring = site, router, program.settings, program.journal
        self._settling: Settling | None = None
        self._nodes: Mapping[str, Node]
        if program.settings.detector.owns_routes:
            daemons = program.settings.detector.daemons
            self._nodes = routed = {it: RoutedNode(it, *wiring, daemons) for it in fabric.nodes}
            self._settling = Settling(fabric, routed, daemons.converge_ns)
        else:
            self._nodes = {name: Node(name, *wiring) for name in fabric.nodes}
        self._running: dict[str, Node] = {}
        for name in self._nodes:
            self._set_power(Power(name))
        runtimes = [node.runtime for node in self._nodes.values()]
        if in_kernel := [runtime for runtime in runtimes if isinstance(runtime, KernelRuntime)]:
            self._pacer_process.start(program.settings.detector.start, in_kernel)
        self._verdict_epoll, self._in_kernel = select.epoll(), bool(in_kernel)
        for fd in (program.control.fileno(), *(fd for r in in_kernel for fd in r.watched)):
            self._verdict_epoll.register(fd, select.EPOLLIN)
        self._stopping = False

    def run(self, scheduling: str) -> None:
        """Run until the control channel closes. `scheduling` is the priority, for the manifest."""
        try:
            self._serve(scheduling)
        finally:
            self._record_cost()

    def _serve(self, scheduling: str) -> None:
        announced, cost_due_ns = False, 0
        while not self._stopping:
            self._read_sockets()
            self._fire_timers()
            self._respond()
            self._work_on_backlog()
            if not announced and self._is_ready():
                announced = True
                self._program.ready(agents=scheduling)
            if time.monotonic_ns() >= cost_due_ns:
                cost_due_ns = self._record_cost() + _COST_EVERY_NS
            if not (self._stopping or self._must_respond or self._backlog):
                wait_ns = self._timers.next_ns(cost_due_ns) - time.monotonic_ns()
                # epoll itself would round the wait up to a millisecond.
                select.select([self._epoll], [], [], max(0, wait_ns) / 1e9)

    def _note(self, name: str) -> None:
        """Queue whatever a node now has to do. This follows anything that may have changed it."""
        if node := self._running.get(name):
            if node.agent.must_respond:
                self._must_respond[name] = node
            if node.has_backlog:
                self._backlog[name] = node
            if (due_ns := node.due_ns) is not None:
                self._timers.set(name, due_ns)

    def _respond(self) -> None:
        """Each waiting node responds once. A verdict that comes meanwhile is taken first."""
        for name in list(self._must_respond):
            self._take_verdicts()
            if (agent := self._must_respond.pop(name).agent).must_respond:
                agent.respond()
                self._note(name)

    def _work_on_backlog(self) -> None:
        """Clear one node's backlog at a time, for as long as no node has to respond."""
        until_ns = time.monotonic_ns() + _BACKLOG_SLICE_NS
        while self._backlog:
            self._backlog.pop(name := next(iter(self._backlog))).clear_backlog()
            self._note(name)
            self._read_sockets()
            if self._must_respond or time.monotonic_ns() >= until_ns:
                return

    def _is_ready(self) -> bool:
        if self._settling is None:
            return all(node.ready for node in self._running.values())
        if routing := self._settling.poll():
            self._program.journal.write(routing)
        return routing is not None

    def _read_sockets(self) -> None:
        for _ in range(_MAX_PASSES):
            if not (ready := self._epoll.poll(0)):
                return
            # The control channel has the lowest descriptor, so a failed node is stopped first.
            for fd, _ in sorted(ready):
                self._take_verdicts()
                self._handle(fd)

    def _take_verdicts(self) -> None:
        """Read the kernel runtime's verdicts ahead of all other work except the control channel."""
        if not self._in_kernel:
            return
        ready = self._verdict_epoll.poll(0)
        if ready and all(fd != self._program.control.fileno() for fd, _ in ready):
            for fd, _ in ready:
                self._handle(fd)

    def _handle(self, fd: int) -> None:
        if watched := self._handlers.get(fd):
            handler, name = watched
            handler()
            if name is not None:
                self._note(name)

    def _fire_timers(self) -> None:
        now_ns = time.monotonic_ns()
        if not (names := self._timers.take_due(now_ns)):
            return
        if self._waits_for_relays:
            priority.wait_for_relay()
            self._read_sockets()
        for name in names:
            node = self._running.get(name)
            if node and (due_ns := node.due_ns) is not None and due_ns <= now_ns:
                node.on_timer(now_ns)
                if self._settling:  # a router starts its daemons in turn
                    self._watch_new(name)
            self._note(name)
        self._read_sockets()

    def _on_control(self) -> None:
        try:
            self._set_power(self._program.control.recv())
        except (EOFError, ConnectionError):
            self._stopping = True
            self._unwatch(self._program.control.fileno())

    def _on_drain_orders(self) -> None:
        """One end of the link accepts or refuses each order by its view, for every node."""
        for policy, index, reason, lifted in self._orders.receive():
            link = self._program.site.fabric.links[index]
            ends = (self._running[end.node].agent for end in link.ends if end.node in self._running)
            if (decider := next(ends, None)) is None or lifted != (link in decider.drains):
                continue
            remedy = journal.Remedy(time.monotonic_ns(), policy, link.name, reason, lifted=lifted)
            if lifted or decider.drains.allows(link, decider.view.dead):
                self._program.journal.write(remedy)
                for name, node in self._nodes.items():
                    node.agent.drain(link, not lifted)
                    self._note(name)
            elif link not in self._refused:
                self._refused.add(link)
                self._program.journal.write(replace(remedy, refused="it is the last path"))

    def _set_power(self, power: Power) -> None:
        node = self._nodes[power.node]
        if power.afresh:
            node.restart()
        node.runtime.on_power(power)
        if power.software and power.node not in self._running:
            self._running[power.node] = node
            self._watch_new(power.node)
        elif not power.software and power.node in self._running:
            for nodes in (self._running, self._must_respond, self._backlog):
                nodes.pop(power.node, None)
            node.route_log.flush()
            for fd in node.watched:
                self._unwatch(fd)
        self._note(power.node)

    def _watch_new(self, name: str) -> None:
        for fd, handler in self._nodes[name].watched.items():
            if fd not in self._handlers:
                self._watch(fd, handler, name)

    def _watch(self, fd: int, handler: Callable[[], None], name: str | None = None) -> None:
        self._handlers[fd] = handler, name
        self._epoll.register(fd, select.EPOLLIN)

    def _unwatch(self, fd: int) -> None:
        del self._handlers[fd]
        self._epoll.unregister(fd)

    def _record_cost(self) -> int:
        """Journal the routes, and the CPU time and frames used so far. Returns the present time."""
        now_ns = time.monotonic_ns()
        for node in self._nodes.values():
            node.route_log.flush()
        usages = [self._pacer_process.usage(), *(n.runtime.usage() for n in self._nodes.values())]
        frames, sent_bytes, cpu_ns, sent, due = map(sum, zip(*usages, strict=True))
        cpu_ns += time.process_time_ns()
        cores = len(os.sched_getaffinity(0))
        self._program.journal.write(
            journal.Cost(now_ns, cpu_ns, frames, sent_bytes, sent, due, cores)
        )
        return now_ns

    def close(self) -> None:
        """Close the packet sockets in parallel, since each waits for an RCU grace period."""
        self._pacer_process.stop()
        with ThreadPoolExecutor(64) as pool:
            for node in self._nodes.values():
                for packet_socket in (node.ports.frames, *node.runtime.sockets):
                    pool.submit(packet_socket.close)


def main() -> None:
    daemon = NodeDaemon(Program.join())
    gc.freeze()
    with priority.real_time(priority.AGENTS) as granted:
        daemon.run("real-time" if granted else "best effort")
    daemon.close()
    leave()


if __name__ == "__main__":
    main()
