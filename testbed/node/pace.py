"""Counts the periodic frames that a detector's timer sent, against those that fell due.

One frame is due in each interval for which a timer is set. A timer that fires late sends one frame
however many intervals have passed, so the counts diverge when a detector is short of CPU. Nothing
falls due while a node is stopped, or on a port whose timer is not set.
"""


class PaceCounter:
    def __init__(self, interval_ns: int | None) -> None:
        """If `interval_ns` is None, the longest wait that the timer has asked for is used."""
        self.sent = 0
        self.due = 0.0
        self._interval_ns = interval_ns
        self._longest_wait_ns = 1
        self._running_since_ns: int | None = None

    def on_timer(self, was_due_ns: int, now_ns: int, next_due_ns: int) -> None:
        """A timer that was set for `was_due_ns` has sent its frame, and has been set again."""
        if self._running_since_ns is None:
            self._running_since_ns = now_ns
        self._longest_wait_ns = max(self._longest_wait_ns, next_due_ns - now_ns)
        covered_ns = next_due_ns - max(was_due_ns, self._running_since_ns)
        self.sent += 1
        self.due += covered_ns / (self._interval_ns or self._longest_wait_ns)

    def stop(self) -> None:
        """The node has stopped, so nothing falls due until one of its timers fires again."""
        self._running_since_ns = None
