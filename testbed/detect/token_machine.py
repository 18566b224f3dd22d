"""Adapts `testbed.detect.token` to the `Machine` interface, with a wire format and a timer.

The timer paces the rounds, and the protocol never sees the time. However late the timer fires, it
yields one round, so a pause long enough to trip a timeout raises no alarm.

Every frame names its sender. A frame from any port but the planned peer is ignored.
"""

from random import Random

from testbed.detect import token
from testbed.detect.wire import Layout, Protocol

_LAYOUT = Layout(Protocol.TOKEN, "BxIIII")


def initial_end(port_id: int, stream: Random, limit: int) -> token.End:
    """A port's state at boot, with a random epoch. Both runtimes start from it."""
    return token.End(port_id, limit, epoch=stream.randrange(token.NUMBERS))


class TokenMachine:
    """One end of a token session, in the user runtime or the simulator."""

    def __init__(
        self,
        port_id: int,
        stream: Random,
        *,
        interval_ns: int,
        limit: int,
        retry_ns: int | None = None,
    ) -> None:
        """With `retry_ns`, an end that has missed a round gets its next ones that far apart."""
        self.memory_ns = 2 * (limit + 2) * interval_ns
        self.due_ns: int | None = 0
        self.wrong_peer: int | None = None
        self._interval_ns, self._retry_ns = interval_ns, retry_ns
        self._end = initial_end(port_id, stream, limit)

    @property
    def up(self) -> bool:
        return self._end.up

    def on_timer(self, now_ns: int) -> bytes | None:
        if self.due_ns is None or now_ns < self.due_ns:
            return None
        self._end, frame = token.on_round(self._end)
        # A follower's rounds fall anywhere between its leader's, so one quiet round is usual.
        waiting = self._end.quiet > (self._end.phase is token.Phase.FOLLOWING)
        self.due_ns = now_ns + self._retry_ns if self._retry_ns and waiting else self._next(now_ns)
        return _LAYOUT.pack(*frame) if frame else None

    def on_frame(self, payload: bytes, now_ns: int) -> bytes | None:
        if self.due_ns is None or (fields := _LAYOUT.unpack(payload)) is None:
            return None
        received = token.Frame(*fields)
        if received.sender != self._end.identity ^ 1:
            if received.kind == token.Kind.HELLO and not self.up:
                self.wrong_peer = received.sender
            return None
        self.wrong_peer = None
        self._end, frame = token.on_frame(self._end, received)
        if self._retry_ns and not self._end.quiet and self.due_ns > now_ns:
            self.due_ns = self._next(now_ns)
        return _LAYOUT.pack(*frame) if frame else None

    def on_carrier(self, present: bool, now_ns: int) -> None:
        self.due_ns = now_ns if present else None
        if not present:
            self._end = token.give_up(self._end)

    def skip_to(self, now_ns: int) -> None:
        if self.due_ns is not None:
            self.due_ns, self._end = self._next(now_ns), self._end._replace(quiet=0)

    def _next(self, now_ns: int) -> int:
        """Rounds fall on multiples of the interval, so that a node's ports share a wake-up."""
        return (now_ns // self._interval_ns + 1) * self._interval_ns
