"""Follows what an operator does by hand to a live lab's ports, from the kernel's notifications.

Each drift from the lab's configuration is journalled as a fault, so that the journal stays the
truth. A port that is taken down takes its peer's carrier with it, as on a real link. When it comes
back, it is given the neighbour and the routes that the kernel deleted.
"""

import errno
import select
import socket
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import count

from testbed import journal
from testbed.errors import MachineError
from testbed.fabric.graph import Link, Port
from testbed.fabric.routes import Router
from testbed.lab.drift import DELETED, DOWN, Drift, PortConfig
from testbed.lab.kernel import attach, settings
from testbed.lab.kernel.fib import Fib
from testbed.lab.kernel.netlink import Message, Netlink
from testbed.lab.network import Network

BY_HAND = "by-hand"
"""The kind of such a fault in the journal. Its `target` is the port, and its `mode` the cause."""

_MOST_READS = 4096  # of one node's notifications at a time, which is more than its socket holds


class PortWatch:
    """Until it is started, as in a campaign's lab, it finds nothing and costs nothing."""

    def __init__(self, network: Network, writer: journal.Writer, lock: threading.Condition) -> None:
        self._site, self._fabric, self._cables = network.site, network.site.fabric, network.cables
        self._journal, self._lock = writer, lock
        self._epoll = select.epoll()
        self._listeners: dict[int, tuple[Netlink, dict[int, Port]]] = {}
        """By descriptor, each node's socket, and its ports by their interfaces."""
        self._drifts: dict[Port, dict[Drift, int]] = {}
        """The ports that have drifted, with each drift's id in the journal."""
        self._ids = count(-1, -1)  # injected faults count up from 0
        self._router: Router | None = None
        self._failure: Exception | None = None

    def start(self, *, has_agents: bool) -> None:
        """Call it once the detectors are attached. Agents put their own nodes' routes back."""
        with self._lock:
            self._router = None if has_agents else Router(self._fabric)
            for node, ports in self._fabric.ports.items():
                with self._site.namespaces[node].entered():
                    events = Netlink(settings.PORT_EVENTS)
                by_index = {self._site.ifindex[port.id]: port for port in ports}
                self._listeners[events.socket.fileno()] = events, by_index
                self._epoll.register(events.socket, select.EPOLLIN)
                for port in ports if has_agents else ():
                    self._cables[port.link].jacks[port.side].note_programs(attach.INGRESS)
        threading.Thread(target=self._run, daemon=True).start()

    def catch_up(self) -> None:
        """Take in every change that was complete before this call."""
        with self._lock:
            try:
                for fd, _ in self._epoll.poll(0, len(self._listeners) + 1):
                    for port, routes_too in self._touched(*self._listeners[fd]).items():
                        self._follow(port, routes_too)
            except Exception as error:
                self._failure = error

    def verify(self) -> None:
        """Catch up, and raise if some change could not be followed."""
        self.catch_up()
        if self._failure:
            raise MachineError(f"the lab has lost track of its ports: {self._failure}")

    def drifted(self) -> list[Link]:
        with self._lock:
            self.catch_up()
            return sorted({port.link for port in self._drifts}, key=lambda link: link.index)

    def causes(self, links: Iterable[Link]) -> list[str]:
        """What is wrong with these links' ports, each after its port's name."""
        with self._lock:
            self.catch_up()
            ports = (port for link in links for port in self._fabric.ends(link))
            return [
                f"{_name(p)}: {drift.cause}" for p in ports for drift in self._drifts.get(p, ())
            ]

    def restore(self, link: Link) -> list[str]:
        """Put both of a link's ports back. Returns what is still wrong with them."""
        refusals = []
        with self._lock:
            for port in self._fabric.ends(link):
                if port in self._drifts and DELETED not in self._drifts[port]:
                    try:
                        self._config(port).restore()
                    except OSError as error:
                        refusals.append(f"the kernel refused to restore {_name(port)}: {error}")
            return self.causes([link]) + refusals

    def _run(self) -> None:
        """Until the lab ends."""
        while not self._failure:
            self._epoll.poll()
            self.catch_up()

    def _touched(self, events: Netlink, ports: dict[int, Port]) -> dict[Port, bool]:
        """The ports that may have changed, and for each whether it may have lost its routes."""
        touched: dict[Port, bool] = {}
        for _ in range(_MOST_READS):
            try:
                messages = list(events.receive(socket.MSG_DONTWAIT))
            except BlockingIOError:
                break
            except OSError as error:
                if error.errno != errno.ENOBUFS:
                    raise
                touched = dict.fromkeys(ports.values(), True)  # some notifications were lost
                continue
            for message in messages:
                port = ports.get(settings.subject(message))
                if port and not self._is_only_carrier(port, message):
                    touched[port] = touched.get(port, False) or settings.affects_routes(message)
        return touched

    def _is_only_carrier(self, port: Port, message: Message) -> bool:
        """Faults change carrier all the time, and must not wait while their ports are read."""
        return (
            port not in self._drifts and settings.announced(message) == self._config(port).interface
        )

    def _follow(self, port: Port, routes_too: bool) -> None:
        config, cable = self._config(port), self._cables[port.link]
        self._record(port, drifts := config.drifts())
        if DELETED in drifts:
            cable.destroy(port.side)
        elif DOWN not in drifts:
            with suppress(OSError):  # it has changed again, and another notification says so
                config.restore_neighbour()
        if self._router and routes_too:
            site, table = self._site, self._router.table(port.node)
            Fib(cable.jacks[port.side].netlink, site.ifindex, site.tcp, table).restore([port])
        try:
            cable.follow_port(port.side, up=DOWN not in drifts)
        except OSError as error:
            if error.errno != errno.ENODEV:  # the other port's deletion is yet to be taken in
                raise

    def _record(self, port: Port, drifts: list[Drift]) -> None:
        before = self._drifts.pop(port, {})
        now = {drift: before.get(drift) or next(self._ids) for drift in drifts}
        if now:
            self._drifts[port] = now
        for drift, fault_id in (now | before).items():
            if (drift in now) != (drift in before):
                self._journal.write(
                    journal.Fault(
                        time.monotonic_ns(),
                        fault_id,
                        "start" if drift in now else "end",
                        [port.link.name],
                        [],
                        drift.effect,
                        kind=BY_HAND,
                        mode=drift.cause,
                        target=_name(port),
                    )
                )

    def _config(self, port: Port) -> PortConfig:
        return PortConfig(self._site, port, self._cables[port.link])


def _name(port: Port) -> str:
    return str(port.link.ends[port.side])
