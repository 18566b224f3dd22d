"""The frames that arrive on one interface, in a ring that the kernel fills and stamps."""

import ctypes
import mmap
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

RETIRE_MS = 10
"""The longest for which the kernel keeps a frame to itself."""

_SOL_PACKET, _RX_RING, _STATISTICS, _VERSION, _IGNORE_OUTGOING = 263, 5, 6, 10, 23
_ATTACH_FILTER, _TPACKET_V3, _ETH_P_ALL = 26, 2, 3
_BLOCK_BYTES, _BLOCKS = 1 << 16, 256
_BLOCK = struct.Struct("8xIII")  # whose it is, frames, offset of the first
_FRAME = struct.Struct("IIIII4xH")  # offset of the next, s, ns, kept and whole length, of its data
_INSTRUCTION = struct.Struct("HBBI")
_LOAD, _JUMP_IF_EQUAL, _RETURN, _MARK = 0x20, 0x15, 0x06, 0xFFFFF014


class Frame(NamedTuple):
    unix_ns: int
    data: bytes
    length: int
    """On the wire. `data` may be cut short."""


def open_ring(ifname: str, snaplen: int) -> socket.socket:
    """In the present namespace. The kernel runtime's commands are marked, and are left out."""
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    steps = [(_LOAD, 0, 0, _MARK), (_JUMP_IF_EQUAL, 0, 1, 0), (_RETURN, 0, 0, snaplen)]
    steps.append((_RETURN, 0, 0, 0))
    program = ctypes.create_string_buffer(b"".join(_INSTRUCTION.pack(*step) for step in steps))
    where = struct.pack("HP", len(steps), ctypes.addressof(program))
    tap.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, where)
    tap.setsockopt(_SOL_PACKET, _IGNORE_OUTGOING, 1)
    tap.setsockopt(_SOL_PACKET, _VERSION, _TPACKET_V3)
    shape = (_BLOCK_BYTES, _BLOCKS, _BLOCK_BYTES, _BLOCKS, RETIRE_MS, 0, 0)
    tap.setsockopt(_SOL_PACKET, _RX_RING, struct.pack("7I", *shape))
    tap.bind((ifname, _ETH_P_ALL))
    return tap


class Ring:
    """Reads one, in any process that has been given its socket."""

    def __init__(self, fd: int) -> None:
        self._tap = socket.socket(fileno=fd)
        self._memory = mmap.mmap(fd, _BLOCK_BYTES * _BLOCKS)
        self._block = 0

    def read(self) -> Iterator[Frame]:
        for _ in range(_BLOCKS):
            start = self._block * _BLOCK_BYTES
            status, count, offset = _BLOCK.unpack_from(self._memory, start)
            if not status & 1:
                return
            offset += start
            for _ in range(count):
                step, s, ns, kept, length, data = _FRAME.unpack_from(self._memory, offset)
                yield Frame(
                    s * 10**9 + ns, self._memory[offset + data : offset + data + kept], length
                )
                offset += step
            struct.pack_into("I", self._memory, start + 8, 0)
            self._block = (self._block + 1) % _BLOCKS

    def close(self) -> int:
        """Returns how many frames found it full."""
        with self._tap, self._memory:
            return int(struct.unpack("3I", self._tap.getsockopt(_SOL_PACKET, _STATISTICS, 12))[1])
