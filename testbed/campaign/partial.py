"""The journal of a trial that is under way, as a file that outlives the run."""

import logging
from collections.abc import Callable
from pathlib import Path

from testbed import journal
from testbed.journal import stored

JournalSink = Callable[[bytes], None]
"""Takes the next whole lines of a journal. It is called from one thread, which may be any."""

_log = logging.getLogger(__name__)


class PartialJournal:
    """Lines that a full disk refuses are written later."""

    def __init__(self, path: Path) -> None:
        self.path, self._unwritten, self._warned = path, bytearray(), False
        self._lines = 0

    def complete(self, events: list[journal.Event]) -> bool:
        """Append the trial's last event, if the file lacks only that. True if it is then whole."""
        if self._lines != len(events) - 1:
            return False
        self.append(stored.dump(events[-1:]).encode())
        return not self._unwritten

    def append(self, lines: bytes) -> None:
        self._unwritten += lines
        self._lines += lines.count(b"\n")
        try:
            self.path.parent.mkdir(exist_ok=True)
            with self.path.open("ab", buffering=0) as file:
                while self._unwritten and (written := file.write(self._unwritten)):
                    del self._unwritten[:written]
        except OSError as error:
            if not self._warned:
                advice = "the trial goes on, and its journal will catch up if that is put right"
                _log.warning("%s cannot be written: %s; %s", self.path, error.strerror, advice)
            self._warned = True
