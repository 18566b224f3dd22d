"""The `bpf` system call: memory-mapped maps, and loading and test-running programs."""

import ctypes
import errno
import json
import mmap
import platform
import struct
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from testbed.linux import libc

TC, XDP = 3, 6
"""BPF_PROG_TYPE_SCHED_CLS and BPF_PROG_TYPE_XDP."""

_SYSCALL = {"x86_64": 321, "aarch64": 280, "riscv64": 280, "ppc64le": 361}
_MAP_CREATE, _PROG_LOAD, _PROG_TEST_RUN, _PROG_BY_ID = 0, 5, 10, 13
_ARRAY, _RING_BUFFER, _MMAPABLE = 2, 27, 1 << 10
_BUSY, _DISCARDED = 1 << 31, 1 << 30
_RECORD_HEADER = 8
_LICENCE = ctypes.create_string_buffer(b"Apache-2.0")


def _bpf(command: int, layout: str, *fields: int) -> tuple[int, tuple[int, ...]]:
    """Make the system call. Returns its result, and its fields as the kernel left them."""
    if platform.machine() not in _SYSCALL:
        raise OSError(errno.ENOSYS, f"BPF is not supported on {platform.machine()}")
    attr = ctypes.create_string_buffer(struct.pack(layout, *fields), 128)
    result = libc.call("syscall", _SYSCALL[platform.machine()], command, attr, len(attr))
    return result, struct.unpack_from(layout, attr)


class Array:
    """An array map, as 32-bit words that this process and the kernel both see."""

    def __init__(self, entries: int, entry_bytes: int) -> None:
        self.fd, _ = _bpf(_MAP_CREATE, "5I", _ARRAY, 4, entry_bytes, entries, _MMAPABLE)
        self.words = memoryview(mmap.mmap(self.fd, entries * entry_bytes)).cast("I")


class RingBuffer:
    """A ring buffer map. Its `fd` is readable when records are waiting."""

    def __init__(self, size: int) -> None:
        page = mmap.PAGESIZE
        self._size = max(size, page)
        self.fd, _ = _bpf(_MAP_CREATE, "4I", _RING_BUFFER, 0, 0, self._size)
        self._read = memoryview(mmap.mmap(self.fd, page)).cast("Q")
        # The data is mapped twice over, so that a record never wraps.
        written = mmap.mmap(self.fd, page + 2 * self._size, prot=mmap.PROT_READ, offset=page)
        self._written, self._data = memoryview(written).cast("Q"), memoryview(written)[page:]

    def records(self) -> Iterator[bytes]:
        while (position := self._read[0]) < self._written[0]:
            start = position % self._size + _RECORD_HEADER
            (header,) = struct.unpack_from("I", self._data, start - _RECORD_HEADER)
            if header & _BUSY:
                return
            length = header & ~_DISCARDED
            record = bytes(self._data[start : start + length])
            self._read[0] = position + _RECORD_HEADER + (length + 7 & ~7)
            if not header & _DISCARDED:
                yield record


def load(code: bytes, maps: dict[int, int], kind: int = TC) -> int:
    """Load a program. `maps` gives the map descriptor to patch in at each offset of `code`."""
    instructions = ctypes.create_string_buffer(code, len(code))
    for offset, fd in maps.items():
        struct.pack_into("<BHi", instructions, offset + 1, code[offset + 1] | 0x10, 0, fd)
    pointers = map(ctypes.addressof, (instructions, _LICENCE))
    return _bpf(_PROG_LOAD, "IIQQ", kind, len(code) // 8, *pointers)[0]


def load_compiled(path: Path, name: str, kind: int = TC, **maps: int) -> int:
    """Load one of the programs that the package's build left in `path`, with its maps by name."""
    program = _compiled(path)[name]
    descriptors = {at: maps[key] for at, key in program["maps"]}
    return load(bytes.fromhex(program["code"]), descriptors, kind)


def program_by_id(program_id: int) -> int:
    """A new descriptor for a program that is already loaded."""
    return _bpf(_PROG_BY_ID, "I", program_id)[0]


@cache
def _compiled(path: Path) -> Any:
    return json.loads(path.read_text())


def load_error(attempt: Callable[[], object]) -> str | None:
    """Why an attempt to load a compiled program fails, or None if it does not."""
    try:
        attempt()
    except FileNotFoundError:
        return "it is compiled when the package is built, so install the package with pip"
    except OSError as error:
        return "BPF needs root" if error.errno == errno.EPERM else f"BPF: {error.strerror}"
    return None


def run_once(program: int, frame: bytes, mark: int = 0) -> tuple[int, bytes]:
    """Run a tc program once on a frame, as if on `lo`. Returns its action and the frame after."""
    data = ctypes.create_string_buffer(frame, len(frame))
    context = ctypes.create_string_buffer(struct.pack("3I", 0, 0, mark), 12)
    buffers = (len(data), len(data), ctypes.addressof(data), ctypes.addressof(data))
    once = (1, 0, len(context), 0, ctypes.addressof(context))
    _, fields = _bpf(_PROG_TEST_RUN, "4I2Q4IQ", program, 0, *buffers, *once)
    return fields[1], data.raw
