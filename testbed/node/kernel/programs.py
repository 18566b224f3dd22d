"""Loads the BPF programs that the build compiles from port.c, and reads and writes their maps."""

import platform
import re
import struct
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from testbed.detect import wire
from testbed.linux import bpf

_OLDEST_KERNEL = (5, 15)  # for redirect_peer, and a mark that survives a redirect to ingress
_EVENT = struct.Struct("QHHI")
_MAX_PORTS = 24
# The size of `struct port`, and the offsets of its fields, in 32-bit words.
_WORDS = 28
_UNFINISHED, _OWN_TIMER, _NO_CARRIER, _STOPPED, _FRAMES_SENT = 17, 19, 20, 21, 22
_ADDRESSES, _WRONG_PEER = 23, 26
(_DUE,) = struct.unpack("I", b"\1\0\0\0")  # the first byte of the word at _UNFINISHED


class Command(IntEnum):
    """`enum command` in port.c."""

    ROUND = 1
    CARRIER_LOST = 2
    CARRIER_BACK = 3
    EXTRA_ROUND = 4
    FOLLOWERS_ROUND = 5
    RESUME = 6


class EventKind(IntEnum):
    """`enum event_kind` in port.c."""

    LINK_DOWN = 0
    LINK_UP = 1
    WRONG_PEER = 2


class PortEvent(NamedTuple):
    """`struct port_event` in port.c: a verdict, or a frame from the wrong peer."""

    t_ns: int
    ifindex: int
    kind: int
    wrong_peer: int


def command_frames(command: Command, ifindexes: list[int]) -> list[bytes]:
    """The frames to send on the loopback device so that each of these ports runs `command`."""
    batches = [ifindexes[n : n + _MAX_PORTS] for n in range(0, len(ifindexes), _MAX_PORTS)]
    header = bytes(12) + wire.ETHERTYPE.to_bytes(2)
    return [
        (header + struct.pack(f"BB{len(batch)}H", command, len(batch), *batch)).ljust(
            wire.FRAME_BYTES, b"\0"
        )
        for batch in batches
    ]


class PortProgram:
    """One node's own copy of a detector's program, with its own state and ring buffer."""

    def __init__(self, name: str, highest_ifindex: int) -> None:
        ports = bpf.Array(highest_ifindex + 1, 4 * _WORDS)
        # Room for 170 unread events on each port.
        self.ring = bpf.RingBuffer(4096 << highest_ifindex.bit_length())
        self.fd = _load(name, ports=ports.fd, verdicts=self.ring.fd)
        self.fan_out_fd = _load(f"{name}_fan_out", ports=ports.fd)
        self._words = ports.words
        self.unfinished = self._words[_UNFINISHED::_WORDS]
        """By ifindex, nonzero for an end whose round is still due, or that waits for its peer."""

    def due(self) -> list[int]:
        """The ifindexes of the ports that this round has not reached."""
        return [ifindex for ifindex, flags in enumerate(self.unfinished) if flags & _DUE]

    def start(self, ifindex: int, state: Sequence[int], mac: bytes, *, own_timer: bool) -> None:
        """Reset one port to `state`, the initial words of its protocol's struct."""
        first = ifindex * _WORDS
        cleared = ((_UNFINISHED, 0), (_NO_CARRIER, 0), (_WRONG_PEER, 0))
        for offset, value in (*enumerate(state), *cleared, (_OWN_TIMER, own_timer)):
            self._words[first + offset] = value
        self._words[first + _ADDRESSES :][:3] = memoryview(wire.DESTINATION + mac).cast("I")

    @property
    def stopped(self) -> bool:
        """Whether the node's kernel is stopped, so that the program drops every frame."""
        return bool(self._words[_STOPPED])

    @stopped.setter
    def stopped(self, stopped: bool) -> None:
        for word in range(_STOPPED, len(self._words), _WORDS):
            self._words[word] = stopped

    @property
    def frames_sent(self) -> int:
        return sum(self._words[_FRAMES_SENT::_WORDS])

    def events(self) -> Iterator[PortEvent]:
        return (PortEvent(*_EVENT.unpack(record)) for record in self.ring.records())


@cache
def unavailable() -> str | None:
    """Why this process cannot use the kernel runtime, or None if it can."""
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) < _OLDEST_KERNEL:
        return "it needs Linux {}.{} or later".format(*_OLDEST_KERNEL)
    return bpf.load_error(lambda: PortProgram("token", highest_ifindex=1))


def _load(name: str, **maps: int) -> int:
    return bpf.load_compiled(Path(__file__).with_name("programs.json"), name, **maps)
