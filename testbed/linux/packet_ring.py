"""Captures the frames that arrive on one interface, with timestamps, in a TPACKET_V3 ring."""

import ctypes
import mmap
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

RETIRE_MS = 10
"""The longest that the kernel waits before it hands over a partly filled block."""

_SOL_PACKET, _RX_RING, _STATISTICS, _VERSION, _IGNORE_OUTGOING = 263, 5, 6, 10, 23
_ATTACH_FILTER, _TPACKET_V3, _ETH_P_ALL = 26, 2, 3
_BLOCK_BYTES, _BLOCKS = 1 << 16, 256
_BLOCK = struct.Struct("8xIII")  # status, frame count, offset of the first frame
# The next frame's offset, seconds, nanoseconds, captured and whole lengths, and the data's offset.
_FRAME = struct.Struct("IIIII4xH")
_INSTRUCTION = struct.Struct("HBBI")
_LOAD, _JUMP_IF_EQUAL, _RETURN, _MARK = 0x20, 0x15, 0x06, 0xFFFFF014


class Frame(NamedTuple):
    unix_ns: int
    data: bytes
    length: int
    """The frame's length on the wire. `data` may be truncated."""


def open_ring(ifname: str, snaplen: int) -> socket.socket:
    """Open a ring on an interface of the current namespace.

    Frames with an skb mark are left out, since they are the kernel runtime's own commands.
    """
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    instructions = [(_LOAD, 0, 0, _MARK), (_JUMP_IF_EQUAL, 0, 1, 0), (_RETURN, 0, 0, snaplen)]
    instructions.append((_RETURN, 0, 0, 0))
    program = ctypes.create_string_buffer(b"".join(_INSTRUCTION.pack(*i) for i in instructions))
    sock_fprog = struct.pack("HP", len(instructions), ctypes.addressof(program))
    tap.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, sock_fprog)
    tap.setsockopt(_SOL_PACKET, _IGNORE_OUTGOING, 1)
    tap.setsockopt(_SOL_PACKET, _VERSION, _TPACKET_V3)
    layout = (_BLOCK_BYTES, _BLOCKS, _BLOCK_BYTES, _BLOCKS, RETIRE_MS, 0, 0)
    tap.setsockopt(_SOL_PACKET, _RX_RING, struct.pack("7I", *layout))
    tap.bind((ifname, _ETH_P_ALL))
    return tap


class Ring:
    """Reads a ring from `open_ring`, in any process that has been given its socket."""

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
                to_next, s, ns, captured, length, data = _FRAME.unpack_from(self._memory, offset)
                yield Frame(
                    s * 10**9 + ns, self._memory[offset + data : offset + data + captured], length
                )
                offset += to_next
            struct.pack_into("I", self._memory, start + 8, 0)
            self._block = (self._block + 1) % _BLOCKS

    def close(self) -> int:
        """Close the ring, and return how many frames were dropped because it was full."""
        with self._tap, self._memory:
            return int(struct.unpack("3I", self._tap.getsockopt(_SOL_PACKET, _STATISTICS, 12))[1])
