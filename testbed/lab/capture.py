"""Captures what one end of a link sends and receives, in order of time, and writes pcap files."""

import struct
import threading
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Self

from testbed.errors import InputError, MachineError
from testbed.linux.packet_ring import RETIRE_MS, Frame, Ring

WHOLE = 65_535
"""A snap length that keeps every frame whole."""

_PCAP_HEADER = struct.Struct("IHHiIII")
_PCAP_RECORD = struct.Struct("IIII")
_NANOSECOND_PCAP, _ETHERNET = 0xA1B23C4D, 1
_SETTLE_NS = 5 * RETIRE_MS * 10**6


class Tap:
    """Merges the packet rings of a link's two directions into one stream, in order of time.

    A frame is held back until the other ring has had time to deliver any earlier one.
    """

    def __init__(self, descriptors: Sequence[int]) -> None:
        self._rings = list(map(Ring, descriptors))
        self._began_ns = time.time_ns()  # one ring has been filling for longer than the other
        self._held: list[Frame] = []
        self.missed = 0
        """How many frames the kernel dropped because a ring was full. It is set by `close`."""

    def read(self) -> list[Frame]:
        """The next frames, if any, after a short wait."""
        time.sleep(RETIRE_MS / 1000)
        return self._until(time.time_ns() - _SETTLE_NS)

    def close(self) -> list[Frame]:
        """Stop capturing, and return the frames that have not been read."""
        end_ns = time.time_ns()
        time.sleep(_SETTLE_NS / 1e9)
        frames = self._until(end_ns)
        self.missed = sum(ring.close() for ring in self._rings)
        return frames

    def _until(self, unix_ns: int) -> list[Frame]:
        new = (frame for ring in self._rings for frame in ring.read())
        frames = sorted([*self._held, *(frame for frame in new if frame.unix_ns >= self._began_ns)])
        self._held = [frame for frame in frames if frame.unix_ns > unix_ns]
        return frames[: len(frames) - len(self._held)]


class Pcap:
    """Writes frames in pcap format, with nanosecond timestamps."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.frames = 0
        self._write(_PCAP_HEADER.pack(_NANOSECOND_PCAP, 2, 4, 0, 0, WHOLE, _ETHERNET))

    def add(self, frames: Iterable[Frame]) -> None:
        records = [
            _PCAP_RECORD.pack(*divmod(frame.unix_ns, 10**9), len(frame.data), frame.length)
            + frame.data
            for frame in frames
        ]
        self._write(b"".join(records))
        self.frames += len(records)

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._file.flush()


def create(path: Path) -> IO[bytes]:
    """Open a new file for a capture. An existing file is never overwritten."""
    try:
        return path.open("xb")
    except FileExistsError:
        raise InputError(f"{path} already exists; choose another name") from None
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None


class Capture:
    """Writes a tap to a new pcap file, from a thread of its own, until it is closed."""

    def __init__(self, tap: Tap, path: Path) -> None:
        self.path, self._tap = path, tap
        self._file = create(path)
        self._pcap = Pcap(self._file)
        self._closing = threading.Event()
        self._failure: str | None = None
        self._thread = threading.Thread(target=self._record, daemon=True)
        self._thread.start()

    @property
    def frames(self) -> int:
        return self._pcap.frames

    @property
    def missed(self) -> int:
        return self._tap.missed

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        if self._failure:
            raise MachineError(f"{self.path} cannot be written: {self._failure}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _record(self) -> None:
        try:
            with self._file:
                while not self._closing.is_set():
                    self._pcap.add(self._tap.read())
                self._pcap.add(self._tap.close())
        except OSError as error:
            self._failure = error.strerror
