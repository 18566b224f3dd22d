"""When the kernel received a message, however long it then waited to be read."""

import socket
import time
from struct import Struct

_SO_TIMESTAMPNS = 35
_TIMESPEC = Struct("ll")

SPACE = socket.CMSG_SPACE(_TIMESPEC.size)
"""For `recvmsg`."""


def ask_for(receiver: socket.socket) -> None:
    receiver.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)


def age_ns(stamp: bytes) -> int:
    """A stamp is on the wall clock, so only its age carries over to the monotonic one."""
    seconds, nanoseconds = _TIMESPEC.unpack(stamp)
    return int(time.time_ns() - seconds * 10**9 - nanoseconds)
