"""The control socket of a lab, and the messages that cross it.

Each end checks that the other is the same user. The address is abstract, so there is no file to go
stale. It belongs to the caller's network namespace, so a second terminal can reach it and an
emulated node cannot.
"""

import os
import re
import socket
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from struct import Struct
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from testbed.errors import InputError, MachineError

if TYPE_CHECKING:
    from testbed.dataplane.backends import Launch

Channel: TypeAlias = "Connection[Any, Any]"

_PREFIX = "flap-testbed/"
_MAX_DESCRIPTORS = 3
_CREDENTIALS = Struct("iII")  # pid, uid, gid


class Call(NamedTuple):
    """A request to call a method of the supervisor. The reply is its result, or an exception."""

    method: Callable[..., object]
    args: Sequence[object]
    kwargs: Mapping[str, object]

    @property
    def name(self) -> str:
        """The method's name in words, for an error message."""
        return self.method.__name__.replace("_", " ")


class RunCommand(NamedTuple):
    """A request to run a command on a node, which has the channel to itself from then on.

    The client next sends the command's three standard descriptors, and then any signal numbers.
    The supervisor replies with None once the command has started, and with its exit status once it
    has ended. An exception can take the place of either.
    """

    node: str
    launch: "Launch"


class Descriptors(list[int]):
    """A result that is open file descriptors. They pass to the client, which must close them."""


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
    """The next connection, or None if it is another user's. Nothing that they sent is read."""
    return _channel_if_same_user(listener.accept()[0])


def connect(name: str) -> Channel:
    client = socket.socket(socket.AF_UNIX)
    if client.connect_ex(_address(name)):
        client.close()
        raise MachineError(f"no lab named {name} is running")
    if (channel := _channel_if_same_user(client)) is None:
        raise MachineError(f"the lab {name} belongs to another user")
    return channel


def running() -> list[str]:
    """The names of all labs, whoever owns them."""
    sockets = Path("/proc/net/unix").read_text(errors="replace")
    return sorted(set(re.findall(rf" @{_PREFIX}(\S+)$", sockets, re.MULTILINE)))


def duplicate(channel: Channel) -> Channel:
    return Connection(os.dup(channel.fileno()))


def send_reply(channel: Channel, reply: object) -> None:
    if not isinstance(reply, Descriptors):
        channel.send(reply)
        return
    try:
        channel.send(Descriptors())
        send_descriptors(channel, reply)
    finally:
        for descriptor in reply:
            os.close(descriptor)


def receive_reply(channel: Channel) -> object:
    reply = channel.recv()
    return Descriptors(receive_descriptors(channel)) if isinstance(reply, Descriptors) else reply


def send_descriptors(channel: Channel, descriptors: Sequence[int]) -> None:
    with socket.socket(fileno=os.dup(channel.fileno())) as sock:
        socket.send_fds(sock, [b"\0"], descriptors)


def receive_descriptors(channel: Channel) -> list[int]:
    with socket.socket(fileno=os.dup(channel.fileno())) as sock:
        descriptors = socket.recv_fds(sock, 1, _MAX_DESCRIPTORS)[1]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors


def _channel_if_same_user(peer: socket.socket) -> "Channel | None":
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    if _CREDENTIALS.unpack(credentials)[1] != os.geteuid():
        peer.close()
        return None
    return Connection(peer.detach())


def _address(name: str) -> str:
    return f"\0{_PREFIX}{name}"
