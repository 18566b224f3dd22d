"""A routing netlink socket that sends ready-made requests in batches, and raises any refusal."""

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


class Message(NamedTuple):
    type: int
    body: bytes


class Netlink:
    """It speaks to the namespace in which it was opened, wherever it is used."""

    def __init__(self, groups: int = 0) -> None:
        self.socket = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
        self.socket.setsockopt(_SOL_NETLINK, _CAP_ACK, 1)
        self.socket.setsockopt(_SOL_NETLINK, _EXT_ACK, 1)
        self.socket.bind((0, groups))

    def execute(self, requests: Sequence[bytes]) -> list[Message]:
        """Have requests carried out, and return the replies.

        The kernel does the work within `send`, and then says something only if it was asked a
        question or refuses. So nothing needs to be acknowledged, or waited for.
        """
        replies: list[Message] = []
        for start in range(0, len(requests), _BATCH):
            self.socket.send(b"".join(requests[start : start + _BATCH]))
            for message in self._waiting():
                if message.type in (_ERROR, _DONE):
                    _raise_if_refused(message)
                else:
                    replies.append(message)
        return replies

    def _waiting(self) -> list[Message]:
        messages: list[Message] = []
        try:
            while True:  # until the kernel has no more to say
                messages += self.receive(socket.MSG_DONTWAIT)
        except BlockingIOError:
            return messages

    def receive(self, flags: int = 0) -> Iterator[Message]:
        data, offset = self.socket.recv(65536, flags), 0
        while offset < len(data):
            length, kind, *_ = HEADER.unpack_from(data, offset)
            yield Message(kind, data[offset + HEADER.size : offset + length])
            offset += _aligned(length)


class Batch:
    """Requests for several namespaces, gathered so that each gets its own together."""

    def __init__(self) -> None:
        self._requests: dict[Netlink, list[bytes]] = defaultdict(list)

    def add(self, netlink: Netlink, *requests: bytes) -> None:
        self._requests[netlink] += requests

    def execute(self) -> None:
        for netlink, requests in self._requests.items():
            netlink.execute(requests)


def _raise_if_refused(ending: Message) -> None:
    if code := -_CODE.unpack_from(ending.body)[0]:
        detail = attributes(ending.body, _CODE.size + HEADER.size).get(1, b"").rstrip(b"\0")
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
    found: dict[int, bytes] = {}
    while offset + _ATTRIBUTE.size <= len(data) and until not in found:
        length, kind = _ATTRIBUTE.unpack_from(data, offset)
        found[kind & 0x3FFF] = data[offset + _ATTRIBUTE.size : offset + length]
        offset += _aligned(max(length, _ATTRIBUTE.size))
    return found


def _aligned(length: int) -> int:
    return (length + 3) & ~3
