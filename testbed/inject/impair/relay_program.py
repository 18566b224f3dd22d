"""The relay's program. It takes the frames that reach a siding's far end, and sends each back
when it is due. Given None for an order, it answers with the number of frames that it has mislaid.

A delay counts from the kernel's stamp on the frame, so the time taken to wake is part of it.
It journals how late it sent each frame, since a relay that lags makes a cable longer than asked.
"""

import gc
import heapq
import select
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from struct import Struct

from testbed.inject.impair.fates import Fates
from testbed.inject.impair.lag import LagMeter
from testbed.inject.impair.relay_orders import Discard, Order
from testbed.linux import priority, timestamps
from testbed.runtime.program import Program

_ETH_P_ALL = 3
_SOL_PACKET, _STATISTICS, _VNET_HEADER = 263, 6, 15
_SO_RCVBUFFORCE = 33
_VNET_HEADER_BYTES = 10
_BUFFER_BYTES, _LONGEST_FRAME = 16 << 20, 1 << 14
_COUNTS = Struct("II")


@dataclass
class _Way:
    tap: socket.socket
    fates: Fates
    delay_ns: int
    arrived_ns: int = 0
    """Of its latest frame."""
    cut_ns: int = 0
    """When its cable was last cut."""


class Relay:
    def __init__(self, program: Program) -> None:
        self._control = program.control
        self._epoll = select.epoll()  # first, since `select` needs its descriptor to be low
        self._epoll.register(self._control, select.EPOLLIN)
        self._by_name: dict[str, _Way] = {}
        self._by_fd: dict[int, _Way] = {}
        self._waiting: list[tuple[int, int, int, _Way, bytes]] = []
        """A heap of frames: when each is due, its number, when it arrived, its way, and itself."""
        self._lag = LagMeter(program.journal.write)
        self._arrivals = count()
        self._mislaid = 0

    def run(self) -> None:
        """Until the control channel closes."""
        control_fd, waiting = self._control.fileno(), self._waiting
        while True:
            # After a pause, no frame leaves before those that would have overtaken it are read.
            read_up_to_ns = time.monotonic_ns()
            # The control channel is the lowest, so an order comes before the frames that it is for.
            for fd, _ in (ready := sorted(self._epoll.poll(0))):
                if fd == control_fd:
                    self._obey(self._control.recv())
                    read_up_to_ns = 0  # the next order may be a cut, so no frame leaves yet
                else:
                    self._take(way := self._by_fd[fd])
                    read_up_to_ns = min(read_up_to_ns, way.arrived_ns)
            self._release(read_up_to_ns)
            if self._lag.due_ns is not None and self._lag.due_ns <= read_up_to_ns:
                self._lag.report(time.monotonic_ns())
            if not ready:
                due_ns = waiting[0][0] if waiting else self._lag.due_ns
                # epoll itself would round the wait up to a millisecond.
                wait_s = None if due_ns is None else max(0, due_ns - time.monotonic_ns()) / 1e9
                select.select([self._epoll], [], [], wait_s)

    def _obey(self, order: Order | Discard | None) -> None:
        if order is None:
            self._lag.report(time.monotonic_ns())
            for way in self._by_fd.values():
                counts = way.tap.getsockopt(_SOL_PACKET, _STATISTICS, _COUNTS.size)
                self._mislaid += _COUNTS.unpack(counts)[1]
            self._control.send({"mislaid": str(self._mislaid)})
        elif isinstance(order, Discard):
            self._by_name[order.ifname].cut_ns = order.cut_ns
        elif order.ifname in self._by_name:
            way = self._by_name[order.ifname]
            way.fates, way.delay_ns = Fates(order.quality), order.quality.delay_ns
        else:
            way = _Way(_tap(order.ifname), Fates(order.quality), order.quality.delay_ns)
            self._by_name[order.ifname] = self._by_fd[way.tap.fileno()] = way
            self._epoll.register(way.tap, select.EPOLLIN)

    def _take(self, way: _Way) -> None:
        frame, ((_, _, stamp),), _, _ = way.tap.recvmsg(_LONGEST_FRAME, timestamps.SPACE)
        # Moving the stamp to the monotonic clock must not reorder frames.
        age_ns = max(0, timestamps.age_ns(stamp))
        way.arrived_ns = max(way.arrived_ns, time.monotonic_ns() - age_ns)
        for delay_ns in way.fates.delays_ns(len(frame) - _VNET_HEADER_BYTES):
            due_ns = way.arrived_ns + delay_ns
            heapq.heappush(
                self._waiting, (due_ns, next(self._arrivals), way.arrived_ns, way, frame)
            )

    def _release(self, up_to_ns: int) -> None:
        while self._waiting and self._waiting[0][0] <= up_to_ns:
            due_ns, _, arrived_ns, way, frame = heapq.heappop(self._waiting)
            if arrived_ns <= way.cut_ns:
                continue
            self._lag.count(way.delay_ns, due_ns, time.monotonic_ns())
            try:
                way.tap.send(frame)
            except OSError:
                self._mislaid += 1


def _tap(ifname: str) -> socket.socket:
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0)
    # veth leaves checksums unfinished. This header carries that fact through the relay.
    tap.setsockopt(_SOL_PACKET, _VNET_HEADER, 1)
    timestamps.ask_for(tap)
    tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
    with suppress(PermissionError):  # a plain user gets what the kernel's own limit allows
        tap.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
    tap.bind((ifname, _ETH_P_ALL))
    return tap


def main() -> None:
    relay = Relay(Program.join())
    gc.freeze()
    with priority.real_time(priority.RELAY), suppress(EOFError):
        priority.keep_to_relays_core()
        relay.run()


if __name__ == "__main__":
    main()
