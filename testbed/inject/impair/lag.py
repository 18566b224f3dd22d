"""Counts the relay's frames by how late they left, and journals the counts four times a second."""

from collections import Counter, defaultdict
from collections.abc import Callable

from testbed import journal

_PERIOD_NS = 250_000_000
_STEP_US = 100


class LagMeter:
    def __init__(self, record: Callable[[journal.Lag], None]) -> None:
        self.due_ns: int | None = None
        """When to call `report`, or None if there is nothing to report."""
        self._record, self._start_ns = record, 0
        self._frames: Counter[tuple[int, int]] = Counter()
        """By their link's delay, and by their lateness in whole steps."""

    def count(self, delay_ns: int, due_ns: int, sent_ns: int) -> None:
        if self.due_ns is None:
            self._start_ns, self.due_ns = sent_ns, sent_ns + _PERIOD_NS
        self._frames[delay_ns, (sent_ns - due_ns) // (1000 * _STEP_US)] += 1

    def report(self, now_ns: int) -> None:
        """Lateness is rounded down to its first digit, which keeps a line short."""
        by_delay: dict[int, Counter[int]] = defaultdict(Counter)
        for (delay_ns, steps), frames in self._frames.items():
            by_delay[delay_ns][_STEP_US * (steps - steps % 10 ** (len(str(steps)) - 1))] += frames
        for delay_ns, late_us in by_delay.items():
            self._record(journal.Lag(now_ns, self._start_ns, delay_ns, sorted(late_us.items())))
        self._frames.clear()
        self.due_ns = None
