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
    """One end of a token session, in the user runtime."""

    def __init__(self, port_id: int, stream: Random, *, interval_ns: int, limit: int) -> None:
        self.due_ns: int | None = 0
        self.wrong_peer: int | None = None
        self._interval_ns = interval_ns
        self._end = initial_end(port_id, stream, limit)

    @property
    def up(self) -> bool:
        return self._end.up

    def on_timer(self, now_ns: int) -> bytes | None:
        if self.due_ns is None or now_ns < self.due_ns:
            return None
        # Rounds fall on multiples of the interval, so that all ports share a wake-up.
        self.due_ns = (now_ns // self._interval_ns + 1) * self._interval_ns
        self._end, frame = token.on_round(self._end)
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
        return _LAYOUT.pack(*frame) if frame else None

    def on_carrier(self, present: bool, now_ns: int) -> None:
        self.due_ns = now_ns if present else None
        if not present:
            self._end = token.give_up(self._end)
