"""The relay: one process that impairs frames in user space, for the whole lab.

It reads the frames that reach the far end of a divert, and sends each back when it is due. To the
message None, it replies with the number of frames that it has dropped by mistake.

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

from testbed.detect import wire
from testbed.inject.impair.fates import Fates
from testbed.inject.impair.lag import LagMeter
from testbed.inject.impair.relay_messages import Discard, SetQuality
from testbed.linux import priority, timestamps
from testbed.runtime.program import Program

_ETH_P_ALL = 3
_SOL_PACKET, _STATISTICS, _VNET_HEADER = 263, 6, 15
_SO_RCVBUFFORCE = 33
_VNET_HEADER_BYTES = 10
_CONTROL_ETHERTYPE = wire.ETHERTYPE.to_bytes(2)
_BUFFER_BYTES, _LONGEST_FRAME = 16 << 20, 1 << 14
_COUNTS = Struct("II")


@dataclass
class _Direction:
    tap: socket.socket
    fates: Fates
    delay_ns: int
    arrived_ns: int = 0
    """When its latest frame arrived."""
    cut_ns: int = 0
    """When its cable was last cut."""


class Relay:
    def __init__(self, program: Program) -> None:
        self._control = program.control
        self._epoll = select.epoll()  # first, since `select` needs its descriptor to be low
        self._epoll.register(self._control, select.EPOLLIN)
        self._by_name: dict[str, _Direction] = {}
        self._by_fd: dict[int, _Direction] = {}
        self._waiting: list[tuple[int, int, int, _Direction, bytes]] = []
        """A heap of frames: when each is due, its number, arrival, direction and bytes."""
        self._lag = LagMeter(program.journal.write)
        self._arrivals = count()
        self._dropped = 0

    def run(self) -> None:
        """Until the control channel closes."""
        control_fd, waiting = self._control.fileno(), self._waiting
        while True:
            # After a pause, no frame leaves before those that would have overtaken it are read.
            read_up_to_ns = time.monotonic_ns()
            # The control channel is the lowest, so a message precedes the frames that it is for.
            for fd, _ in (ready := sorted(self._epoll.poll(0))):
                if fd == control_fd:
                    self._handle(self._control.recv())
                    read_up_to_ns = 0  # the next message may be a cut, so no frame leaves yet
                else:
                    self._receive(direction := self._by_fd[fd])
                    read_up_to_ns = min(read_up_to_ns, direction.arrived_ns)
            self._release(read_up_to_ns)
            if self._lag.due_ns is not None and self._lag.due_ns <= read_up_to_ns:
                self._lag.report(time.monotonic_ns())
            if not ready:
                due_ns = waiting[0][0] if waiting else self._lag.due_ns
                # epoll itself would round the wait up to a millisecond.
                wait_s = None if due_ns is None else max(0, due_ns - time.monotonic_ns()) / 1e9
                select.select([self._epoll], [], [], wait_s)

    def _handle(self, message: SetQuality | Discard | None) -> None:
        if message is None:
            self._lag.report(time.monotonic_ns())
            for direction in self._by_fd.values():
                counts = direction.tap.getsockopt(_SOL_PACKET, _STATISTICS, _COUNTS.size)
                self._dropped += _COUNTS.unpack(counts)[1]
            self._control.send({"dropped": str(self._dropped)})
        elif isinstance(message, Discard):
            self._by_name[message.ifname].cut_ns = message.cut_ns
        elif message.ifname in self._by_name:
            direction = self._by_name[message.ifname]
            direction.fates, direction.delay_ns = Fates(message.quality), message.quality.delay_ns
        else:
            direction = _Direction(
                _tap(message.ifname), Fates(message.quality), message.quality.delay_ns
            )
            self._by_name[message.ifname] = self._by_fd[direction.tap.fileno()] = direction
            self._epoll.register(direction.tap, select.EPOLLIN)

    def _receive(self, direction: _Direction) -> None:
        frame, ((_, _, stamp),), _, _ = direction.tap.recvmsg(
            _LONGEST_FRAME, timestamps.ANCILLARY_BYTES
        )
        # Moving the stamp to the monotonic clock must not reorder frames.
        age_ns = max(0, timestamps.age_ns(stamp))
        direction.arrived_ns = max(direction.arrived_ns, time.monotonic_ns() - age_ns)
        is_control = frame.startswith(_CONTROL_ETHERTYPE, _VNET_HEADER_BYTES + 12)
        frame_bytes = len(frame) - _VNET_HEADER_BYTES
        for delay_ns in direction.fates.delays_ns(frame_bytes, is_control=is_control):
            due_ns = direction.arrived_ns + delay_ns
            heapq.heappush(
                self._waiting,
                (due_ns, next(self._arrivals), direction.arrived_ns, direction, frame),
            )

    def _release(self, up_to_ns: int) -> None:
        while self._waiting and self._waiting[0][0] <= up_to_ns:
            due_ns, _, arrived_ns, direction, frame = heapq.heappop(self._waiting)
            if arrived_ns <= direction.cut_ns:
                continue
            self._lag.count(direction.delay_ns, due_ns, time.monotonic_ns())
            try:
                direction.tap.send(frame)
            except OSError:
                self._dropped += 1


def _tap(ifname: str) -> socket.socket:
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0)
    # veth leaves checksums unfinished. This header carries that fact through the relay.
    tap.setsockopt(_SOL_PACKET, _VNET_HEADER, 1)
    timestamps.enable_rx(tap)
    tap.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
    with suppress(PermissionError):  # a plain user gets what the kernel's own limit allows
        tap.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
    tap.bind((ifname, _ETH_P_ALL))
    return tap


def main() -> None:
    relay = Relay(Program.join())
    gc.freeze()
    with priority.real_time(priority.RELAY), suppress(EOFError):
        priority.pin_to_relay_core()
        relay.run()


if __name__ == "__main__":
    main()
