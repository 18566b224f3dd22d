"""A netlink socket that sends ready-made requests in batches, and raises any refusal.

The functions at the end pack and unpack messages by hand, for building a lab and for timed work.
Everything else goes through `testbed.linux.codec`.
"""

import os
import socket
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from struct import Struct
from typing import NamedTuple

HEADER = Struct("IHHII")  # length, type, flags, sequence, port
REQUEST, REPLACE, DUMP, CREATE = 0x1, 0x100, 0x300, 0x400

_ATTRIBUTE = Struct("HH")
_CODE = Struct("i")
_PADDING = [bytes(-length & 3) for length in range(4)]
_ERROR, _DONE = 2, 3
_SOL_NETLINK, _CAP_ACK, _EXT_ACK = 270, 10, 11
_BATCH = 128  # so that requests and refusals both fit the default socket buffers


class Rtm:
    """The message types of routing netlink, which the kernel calls RTM_NEWLINK and so on."""

    NEW_LINK, DELETE_LINK, GET_LINK = 16, 17, 18
    NEW_ADDRESS, DELETE_ADDRESS, GET_ADDRESS = 20, 21, 22
    NEW_ROUTE, DELETE_ROUTE, GET_ROUTE = 24, 25, 26
    NEW_NEIGHBOUR, GET_NEIGHBOUR = 28, 30
    NEW_RULE = 32
    NEW_QDISC, DELETE_QDISC, GET_QDISC = 36, 37, 38
    NEW_CLASS, GET_CLASS = 40, 42
    NEW_FILTER, DELETE_FILTER, GET_FILTER = 44, 45, 46


class Message(NamedTuple):
    type: int
    body: bytes
    sender: int = 0
    """For a tc notification, the `port_id` of the socket whose request caused it."""


class Netlink:
    """The socket belongs to the namespace in which it was opened, whichever thread uses it."""

    def __init__(self, groups: int = 0, protocol: int = socket.NETLINK_ROUTE) -> None:
        """`groups` is a mask of the notifications to subscribe to."""
        self.socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, protocol)
        self.socket.setsockopt(_SOL_NETLINK, _CAP_ACK, 1)
        self.socket.setsockopt(_SOL_NETLINK, _EXT_ACK, 1)
        self.socket.bind((0, groups))
        self.port_id: int = self.socket.getsockname()[0]

    def execute(self, requests: Sequence[bytes]) -> list[Message]:
        """Send requests, and return the replies.

        The kernel does the work within `send`, and replies only to a query or with an error.
        So no request asks for an acknowledgement, and there is nothing to wait for.
        """
        replies: list[Message] = []
        for start in range(0, len(requests), _BATCH):
            self.socket.send(b"".join(requests[start : start + _BATCH]))
            for message in self._receive_all():
                if message.type in (_ERROR, _DONE):
                    _raise_if_refused(message)
                else:
                    replies.append(message)
        return replies

    def _receive_all(self) -> list[Message]:
        messages: list[Message] = []
        try:
            while True:  # until the socket is empty
                messages += self.receive(socket.MSG_DONTWAIT)
        except BlockingIOError:
            return messages

    def receive(self, flags: int = 0) -> Iterator[Message]:
        data, offset = self.socket.recv(65536, flags), 0
        while offset < len(data):
            length, kind, _, _, sender = HEADER.unpack_from(data, offset)
            yield Message(kind, data[offset + HEADER.size : offset + length], sender)
            offset += _aligned(length)


class Batch:
    """Requests for several namespaces, gathered so that each socket sends its share at once."""

    def __init__(self) -> None:
        self._requests: dict[Netlink, list[bytes]] = defaultdict(list)

    def add(self, netlink: Netlink, *requests: bytes) -> None:
        self._requests[netlink] += requests

    def execute(self) -> None:
        for netlink, requests in self._requests.items():
            netlink.execute(requests)


def _raise_if_refused(message: Message) -> None:
    if code := -_CODE.unpack_from(message.body)[0]:
        detail = attributes(message.body, _CODE.size + HEADER.size).get(1, b"").rstrip(b"\0")
        raise OSError(code, detail.decode(errors="replace") or os.strerror(code))


def request(kind: int, flags: int, body: bytes) -> bytes:
    return HEADER.pack(HEADER.size + len(body), kind, REQUEST | flags, 0, 0) + body


def attribute(kind: int, value: bytes) -> bytes:
    length = _ATTRIBUTE.size + len(value)
    return _ATTRIBUTE.pack(length, kind) + value + _PADDING[length & 3]


def u32(value: int) -> bytes:
    return value.to_bytes(4, sys.byteorder)


def text(value: str) -> bytes:
    return value.encode() + b"\0"


def attributes(data: bytes, offset: int = 0, until: int | None = None) -> dict[int, bytes]:
    """The attributes from `offset` on, by type. It stops early once it has found `until`."""
    found: dict[int, bytes] = {}
    while offset + _ATTRIBUTE.size <= len(data) and until not in found:
        length, kind = _ATTRIBUTE.unpack_from(data, offset)
        found[kind & 0x3FFF] = data[offset + _ATTRIBUTE.size : offset + length]
        offset += _aligned(max(length, _ATTRIBUTE.size))
    return found


def _aligned(length: int) -> int:
    return (length + 3) & ~3
