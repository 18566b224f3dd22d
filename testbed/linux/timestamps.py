"""Socket timestamps: when the kernel received or sent a message, however late it is read."""

import socket
import time
from struct import Struct

_SO_TIMESTAMPNS, _SO_TIMESTAMPING, _TX_SOFTWARE = 35, 37, 1 << 1
_TIMESPEC = Struct("ll")

ANCILLARY_BYTES = socket.CMSG_SPACE(_TIMESPEC.size)
"""The room that `recvmsg` needs for a timestamp."""


def enable_rx(receiver: socket.socket) -> None:
    """Have the kernel timestamp each message that the socket receives."""
    receiver.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)


def enable_tx(sender: socket.socket) -> None:
    """Have the kernel timestamp each frame that the socket sends. It needs `enable_rx` too.

    Each device that transmits the frame puts a stamped copy in the socket's error queue, once the
    frame has left that device's queue.
    """
    sender.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPING, _TX_SOFTWARE)


def wall_ns(stamp: bytes) -> int:
    seconds, nanoseconds = _TIMESPEC.unpack(stamp)
    return int(seconds * 10**9 + nanoseconds)


def wall_offset_ns() -> int:
    """How far the wall clock is ahead of the monotonic one, by the quickest of four readings."""
    readings = [(time.monotonic_ns(), time.time_ns(), time.monotonic_ns()) for _ in range(4)]
    before_ns, now_ns, after_ns = min(readings, key=lambda reading: reading[2] - reading[0])
    return now_ns - (before_ns + after_ns) // 2


def age_ns(stamp: bytes) -> int:
    """The time since a timestamp. Unlike its wall-clock time, that suits the monotonic clock."""
    return time.time_ns() - wall_ns(stamp)
