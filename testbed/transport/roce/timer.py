"""A queue pair's ACK timer and retry count.

With a timeout T and a count r, the last retry goes out r × T after the last progress, and the error
comes one T later. A fixed timer retries at every T until then. An adaptive one starts short, and
doubles up to T.
"""

from typing import Literal, NamedTuple

from testbed.spec.retries import Retries


class Retry(NamedTuple):
    cause: Literal["timeout", "nak", "told"]
    exceeded: bool = False
    """No retry was left, so nothing is resent and the queue pair has failed."""


class AckTimer:
    def __init__(self, retries: Retries, short_ns: int, *, adaptive: bool = False) -> None:
        """`short_ns` is the first timeout of an adaptive timer, or of one whose host was told."""
        self.due_ns: int | None = None
        """When to call `expire`. None while nothing is unacknowledged."""
        self.told = False
        """Whether the timer is running short because the host has learnt of a change of path."""
        self._retries, self._adaptive = retries, adaptive
        self._short_ns = min(short_ns, retries.timeout_ns)
        self._wait_ns = self._last_retry_ns = 0
        self._told_until_ns: int | None = None
        self._spent = False

    def start(self, now_ns: int) -> None:
        """Start afresh, with the whole retry count."""
        self._start(now_ns, self._retries.count)

    def stop(self) -> None:
        self.due_ns = None

    def on_nak(self, now_ns: int) -> Retry:
        """Spend the first retry at once."""
        self._start(now_ns, self._retries.count - 1)
        return Retry("nak", exceeded=not self._retries.count)

    def on_timer(self, now_ns: int) -> Retry | None:
        """An early call does nothing."""
        if self.due_ns is None or now_ns < self.due_ns:
            return None
        if not self.expire(now_ns):
            return Retry("timeout", exceeded=True)
        return Retry("told" if self.told else "timeout")

    def expire(self, now_ns: int) -> bool:
        """Returns True to retry, and False if the retries are spent."""
        if self._spent or self.due_ns is None:
            return False
        # Counting from the due time keeps a slightly late caller from adding up its delays.
        from_ns = self.due_ns if now_ns - self.due_ns < self._wait_ns // 2 else now_ns
        self.told &= self._wait_ns < self._retries.timeout_ns
        self._wait_ns = min(2 * self._wait_ns, self._retries.timeout_ns)
        self._arm(from_ns)
        return True

    def on_path_change(self, now_ns: int, settles_ns: int) -> Retry | None:
        """The path has changed, and the rest of the fabric may not know until `settles_ns`.

        Data that is unacknowledged by then is retried early. This never delays the last retry or
        the error.
        """
        self._told_until_ns = settles_ns
        if self.due_ns is not None and not self._spent and now_ns < self._last_retry_ns:
            self.told, self._wait_ns = True, self._short_ns // 4
            self._arm(now_ns)
        return None if self.due_ns is None else Retry("told")

    def _start(self, now_ns: int, retries_left: int) -> None:
        timeout_ns = self._retries.timeout_ns
        self.told = self._told_until_ns is not None and now_ns < self._told_until_ns
        self._wait_ns = self._short_ns if self._adaptive or self.told else timeout_ns
        self._last_retry_ns = now_ns + retries_left * timeout_ns
        self._arm(now_ns)

    def _arm(self, from_ns: int) -> None:
        self._spent = from_ns >= self._last_retry_ns
        if self._spent:
            self.due_ns = from_ns + self._retries.timeout_ns
        else:
            self.due_ns = min(from_ns + self._wait_ns, self._last_retry_ns)
