"""The socket through which a lab is driven. Each end checks that the other is the same user.

Its address is abstract, so there is no file to go stale, and it belongs to the caller's network
namespace, so a second terminal can reach it and an emulated node cannot.
"""

import os
import re
import socket
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from struct import Struct
from typing import Any, TypeAlias

from testbed.errors import InputError, MachineError

Channel: TypeAlias = "Connection[Any, Any]"

RUN = "run"
"""The call that gives a whole channel over to one command."""

_PREFIX = "flap-testbed/"
_MOST_DESCRIPTORS = 3
_CREDENTIALS = Struct("iII")  # pid, uid, gid


class Sockets(list[socket.socket]):
    """A reply that crosses as descriptors."""

    def hand_over(self, channel: Channel) -> None:
        channel.send(Sockets())
        send_descriptors(channel, [one.fileno() for one in self])
        for one in self:
            one.close()


def listen(name: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        listener.bind(_address(name))
    except OSError:
        listener.close()
        raise InputError("a lab of that name is already running; choose another") from None
    listener.listen()
    return listener


def accept(listener: socket.socket) -> "Channel | None":
    """None if the caller is not the owner. Nothing that it sent is read."""
    return _owners_only(listener.accept()[0])


def connect(name: str) -> Channel:
    client = socket.socket(socket.AF_UNIX)
    if client.connect_ex(_address(name)):
        client.close()
        raise MachineError(f"no lab named {name} is running")
    if (channel := _owners_only(client)) is None:
        raise MachineError(f"the lab {name} belongs to another user")
    return channel


def running() -> list[str]:
    """The names of all labs, whoever owns them."""
    sockets = Path("/proc/net/unix").read_text(errors="replace")
    return sorted(set(re.findall(rf" @{_PREFIX}(\S+)$", sockets, re.MULTILINE)))


def duplicate(channel: Channel) -> Channel:
    return Connection(os.dup(channel.fileno()))


def send_descriptors(channel: Channel, descriptors: Sequence[int]) -> None:
    with socket.socket(fileno=os.dup(channel.fileno())) as carrier:
        socket.send_fds(carrier, [b"\0"], descriptors)


def receive_descriptors(channel: Channel) -> list[int]:
    with socket.socket(fileno=os.dup(channel.fileno())) as carrier:
        descriptors = socket.recv_fds(carrier, 1, _MOST_DESCRIPTORS)[1]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors


def _owners_only(peer: socket.socket) -> "Channel | None":
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    if _CREDENTIALS.unpack(credentials)[1] != os.geteuid():
        peer.close()
        return None
    return Connection(peer.detach())


def _address(name: str) -> str:
    return f"\0{_PREFIX}{name}"
