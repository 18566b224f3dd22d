"""The journal of a trial that is under way, copied out of the lab so that it outlives the run.

Wherever the copy stops, it is a stored journal that lacks only its end: the header comes first,
times count from time zero, and nothing is missing from before its last event.
"""

import logging
import os
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import itemgetter

from testbed import journal
from testbed.campaign.partial import JournalSink
from testbed.journal import stored
from testbed.linux.priority import JOB_NICENESS

JournalSource = Callable[[int], bytes]
"""Gives the whole lines of a lab's journal from an offset on."""

SETTLE_NS = 400_000_000
"""How long an event is held back, so that earlier ones can still be put before it. Programs write
some events after they have stamped them; route events are written up to 250 ms later."""

_INTERVAL_S = 0.2
_TIME = itemgetter(0)

_log = logging.getLogger(__name__)


class Transcript:
    """Turns a lab's journal, which is in order of writing, into the lines of a stored one."""

    def __init__(self, read: JournalSource, header: journal.Trial, zero_ns: int) -> None:
        self._read, self._zero_ns, self._offset = read, zero_ns, 0
        self._header: list[journal.Event] = [header.since(zero_ns)]
        self._held: list[tuple[int, bytes]] = []

    def until(self, settled_ns: int) -> bytes:
        """The lines up to this time on the lab's clock that no earlier call has given."""
        written = self._read(self._offset)
        self._offset += len(written)
        new = [stored.retime(line, self._zero_ns) for line in written.splitlines(keepends=True)]
        lines = sorted(self._held + new, key=_TIME)
        count = bisect_right(lines, settled_ns - self._zero_ns, key=_TIME)
        header, self._header, self._held = stored.dump(self._header), [], lines[count:]
        return header.encode() + b"".join(line for _, line in lines[:count])


@contextmanager
def copying(transcript: Transcript, sink: JournalSink, now_ns: Callable[[], int]) -> Iterator[None]:
    """Copy in the background during the block, and once more however it ends.

    `now_ns` reads the lab's clock. A block that ends normally must have stopped the lab's
    programs, so nothing is then held back.
    """
    finished, settle_ns = threading.Event(), SETTLE_NS

    def copy() -> None:
        # Linux keeps a niceness for each thread. At the job's, a busy job cannot starve the copy.
        os.nice(JOB_NICENESS)
        last = False
        try:
            while not last:
                last = finished.wait(_INTERVAL_S)
                if lines := transcript.until(now_ns() - settle_ns):
                    sink(lines)
        except Exception as error:  # the trial itself may yet be sound
            _log.warning("the journal is no longer being saved as the trial runs: %s", error)

    thread = threading.Thread(target=copy, name="journal", daemon=True)
    thread.start()
    try:
        yield
        settle_ns = 0
    finally:
        finished.set()
        thread.join()
