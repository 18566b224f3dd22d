"""The socket through which a lab is driven. Each end checks that the other is the same user.

Its address is abstract, so there is no file to go stale, and it belongs to the caller's network
namespace, so a second terminal can reach it and an emulated node cannot.
"""

import os
import socket
from multiprocessing.connection import Connection
from struct import Struct
from typing import Any, TypeAlias

from testbed.errors import MachineError

Channel: TypeAlias = "Connection[Any, Any]"

_CREDENTIALS = Struct("iII")  # pid, uid, gid


def listen(name: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(_address(name))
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


def _owners_only(peer: socket.socket) -> "Channel | None":
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    if _CREDENTIALS.unpack(credentials)[1] != os.geteuid():
        peer.close()
        return None
    return Connection(peer.detach())


def _address(name: str) -> str:
    return f"\0flap-testbed/{name}"
