"""A detector of one's own: ask now and then, and give up after some questions go unanswered."""

from functools import partial
from random import Random

from testbed.detect.machine import Detector

# A payload is padded to 50 bytes. First bytes from 128 up are kept for plugins.
QUESTION, ANSWER = b"\x80?", b"\x80!"


class Echo:
    """One end of one link."""

    def __init__(self, port_id: int, stream: Random, *, interval_ns: int, tries: int) -> None:
        self.up = False
        self.due_ns = 0
        self._interval_ns, self._tries = interval_ns, tries
        self._unanswered = 0

    def on_timer(self, now_ns: int) -> bytes | None:
        if now_ns < self.due_ns:
            return None
        self.due_ns = now_ns + self._interval_ns
        self.up &= self._unanswered < self._tries
        self._unanswered += 1
        return QUESTION

    def on_frame(self, payload: bytes, now_ns: int) -> bytes | None:
        if payload.startswith(ANSWER):
            self.up, self._unanswered = True, 0
        return ANSWER if payload.startswith(QUESTION) else None

    def on_carrier(self, present: bool, now_ns: int) -> None:
        self.up &= present


def detector(interval_ms: int = 20, tries: int = 3) -> Detector:
    interval_ns = interval_ms * 1_000_000
    start = partial(Echo, interval_ns=interval_ns, tries=tries)
    return Detector(start, bound_ns=(tries + 1) * interval_ns)
