"""When the kernel received or sent a message, however long it then waited to be read."""

import socket
import time
from struct import Struct

_SO_TIMESTAMPNS, _SO_TIMESTAMPING, _TX_SOFTWARE = 35, 37, 1 << 1
_TIMESPEC = Struct("ll")

SPACE = socket.CMSG_SPACE(_TIMESPEC.size)
"""For `recvmsg`."""


def ask_for(receiver: socket.socket) -> None:
    receiver.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)


def ask_for_departures(sender: socket.socket) -> None:
    """As well as `ask_for`. Each device that sends a frame on, once it is out of that device's
    queue, puts a stamped copy in the socket's error queue."""
    sender.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPING, _TX_SOFTWARE)


def wall_ns(stamp: bytes) -> int:
    seconds, nanoseconds = _TIMESPEC.unpack(stamp)
    return int(seconds * 10**9 + nanoseconds)


def wall_lead_ns() -> int:
    """How far the wall clock is ahead of the monotonic one, by the quickest of a few looks."""
    looks = [(time.monotonic_ns(), time.time_ns(), time.monotonic_ns()) for _ in range(4)]
    before_ns, now_ns, after_ns = min(looks, key=lambda look: look[2] - look[0])
    return now_ns - (before_ns + after_ns) // 2


def age_ns(stamp: bytes) -> int:
    """A stamp is on the wall clock, so only its age carries over to the monotonic one."""
    return time.time_ns() - wall_ns(stamp)
