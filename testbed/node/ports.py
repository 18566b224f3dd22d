"""A node's I/O on its ports: control frames, and the kernel's link events."""

import errno
import select
import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from testbed.detect import wire
from testbed.fabric.graph import Port
from testbed.linux import notifications, port_state
from testbed.linux.netlink import Netlink
from testbed.runtime.site import Site

_RECEIVE_BUFFER = 4 << 20  # the kernel grants what its own limit allows
_MAX_EVENTS = 4096  # more than the socket for link events holds


class LinkEvents(NamedTuple):
    carriers: list[tuple[Port, bool]]
    reset: list[Port]
    """The ports that were taken down, brought up, deleted or readdressed, and so lost routes."""


class Ports:
    def __init__(self, site: Site, node: str) -> None:
        ports = site.fabric.ports[node]
        self._by_name = {site.ifname[port.id]: port for port in ports}
        self._by_index = {site.ifindex[port.id]: port for port in ports}
        self._address = {
            port: (name, wire.ETHERTYPE, 0, 0, wire.DESTINATION)
            for name, port in self._by_name.items()
        }
        with site.namespaces[node].entered():
            # One socket for all ports, since closing one waits for an RCU grace period.
            kind = socket.SOCK_DGRAM | socket.SOCK_NONBLOCK
            self.frames = socket.socket(socket.AF_PACKET, kind, socket.htons(wire.ETHERTYPE))
            self.link_events = Netlink(port_state.LINK_EVENTS | notifications.ADDRESS_EVENTS)
            self.netlink = Netlink()
        self.frames.setsockopt(socket.SOL_SOCKET, socket.SO_PRIORITY, port_state.BYPASS_PRIORITY)
        self.frames.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)

    def send(self, port: Port, payload: bytes) -> None:
        """Send a control frame. A port without carrier refuses it, and it is lost as on a wire."""
        with suppress(OSError):
            self.frames.sendto(payload.ljust(wire.PAYLOAD_BYTES, b"\0"), self._address[port])

    def receive(self) -> Iterator[tuple[Port, bytes]]:
        """The frames that are waiting, up to a limit, so that no node starves the rest."""
        for _ in range(4 * len(self._by_name)):
            try:
                payload, address = self.frames.recvfrom(wire.PAYLOAD_BYTES)
            except BlockingIOError:
                return
            if port := self._by_name.get(address[0]):
                yield port, payload

    def take_link_events(self) -> LinkEvents:
        """Read one batch of netlink events, without blocking."""
        try:
            messages = list(self.link_events.receive(socket.MSG_DONTWAIT))
        except BlockingIOError:
            return LinkEvents([], [])
        except OSError as error:
            if error.errno != errno.ENOBUFS:
                raise
            return self._resync()
        events = LinkEvents([], [])
        for message in messages:
            if port := self._by_index.get(notifications.ifindex(message)):
                if reading := port_state.carrier_event(message):
                    events.carriers.append((port, reading[1]))
                if notifications.affects_routes(message):
                    events.reset.append(port)
        return events

    def carriers(self) -> list[tuple[Port, bool]]:
        """Ask the kernel whether each port has carrier."""
        return [
            (port, bool(port_state.link_flags(self.netlink, index) & port_state.CARRIER))
            for index, port in self._by_index.items()
        ]

    def discard_waiting(self) -> list[Port]:
        """Forget waiting frames and link events. Returns the ports that were reset meanwhile."""
        _discard_queued(self.frames)
        waiting, reset = select.poll(), set[Port]()
        waiting.register(self.link_events.socket, select.POLLIN)
        for _ in range(_MAX_EVENTS):
            if not waiting.poll(0):
                break
            reset.update(self.take_link_events().reset)
        return list(reset)

    def _resync(self) -> LinkEvents:
        """After the event socket overflows, discard its stale events and read every port again."""
        _discard_queued(self.link_events.socket)
        return LinkEvents(self.carriers(), list(self._by_index.values()))


def _discard_queued(source: socket.socket) -> None:
    for _ in range(_RECEIVE_BUFFER // wire.FRAME_BYTES):
        try:
            source.recv(1, socket.MSG_DONTWAIT)
        except OSError as error:
            if error.errno != errno.ENOBUFS:
                return
