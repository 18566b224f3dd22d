"""Reads a growing journal from where it left off, and keeps only what an operator could see.

Events that hold the truth about faults, traffic and clocks are dropped here, so no series shows it.
"""

import json
from collections.abc import Callable, Iterator

from testbed import journal

Read = Callable[[int, int], bytes]
"""Reads the journal, given an offset and a largest size. The bytes may end in mid-line."""

_VISIBLE = {"counters", "optics", "ecc", "alarm", "remedy", "job", "restore", "step"}
_CHUNK_BYTES = 1 << 20


class JournalTail:
    def __init__(self, read: Read) -> None:
        self._read, self._offset, self._unfinished = read, 0, b""

    def new_events(self) -> Iterator[journal.Event]:
        """The visible events that have been written since the previous call."""
        while chunk := self._read(self._offset, _CHUNK_BYTES):
            self._offset += len(chunk)
            *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
            for record in map(json.loads, lines):
                if (kind := record.pop("type")) in _VISIBLE:
                    yield journal.TYPES[kind](**record)
            if len(chunk) < _CHUNK_BYTES:  # or a busy lab could keep a scrape reading for ever
                return
