"""Adapts the token's rules to the `Machine` interface, with a wire format and a timer.

The timer paces the rounds, and the protocol never sees the time. However late the timer fires, it
yields one round, so a pause long enough to trip a timeout raises no alarm.

Every frame names its sender. A frame from any port but the planned peer is ignored.
"""

from random import Random

from testbed.detect import patience, token
from testbed.detect.patience import Patience
from testbed.detect.wire import Layout, Protocol

_LAYOUT = Layout(Protocol.TOKEN, "BxIIIII")


def initial_words(port_id: int, stream: Random, bounds: Patience) -> tuple[int, ...]:
    """A port's state at boot, as the kernel runtime's `struct end` and `struct patience`."""
    return *_initial_end(port_id, stream, bounds), *bounds


def _initial_end(port_id: int, stream: Random, bounds: Patience) -> token.End:
    return token.End(port_id, bounds.least, epoch=stream.randrange(token.NUMBERS))


class TokenMachine:
    """One end of a token session, in the user runtime or the simulator."""

    def __init__(
        self,
        port_id: int,
        stream: Random,
        *,
        interval_ns: int,
        bounds: Patience,
        retry_ns: int | None = None,
    ) -> None:
        """With `retry_ns`, an end that has missed a round gets its next ones that far apart."""
        self.due_ns: int | None = 0
        self.wrong_peer: int | None = None
        self._interval_ns, self._retry_ns = interval_ns, retry_ns
        self._end, self._patience = _initial_end(port_id, stream, bounds), bounds

    @property
    def up(self) -> bool:
        return self._end.up

    @property
    def memory_ns(self) -> int:
        """A raised limit has to be unlearned, and a hold has to run out."""
        state = self._patience
        rounds = 2 * (state.least + 2) + (state.hold if state.owed else 0)
        if self._end.limit > state.least and self.up:
            rounds += 2 * (state.most + patience.TRIPS * (state.usual + 1))
        return rounds * self._interval_ns

    def on_timer(self, now_ns: int) -> bytes | None:
        if self.due_ns is None or now_ns < self.due_ns:
            return None
        self._end, self._patience, frame = patience.on_round(self._end, self._patience)
        # A follower's rounds fall anywhere between its leader's, so one quiet round is usual.
        waiting = self._end.quiet > (self._end.phase is token.Phase.FOLLOWING)
        waiting = waiting and patience.may_hurry(self._end, self._patience)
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
        self._end, self._patience, frame = patience.on_frame(self._end, self._patience, received)
        if self._retry_ns and not self._end.quiet and self.due_ns > now_ns:
            self.due_ns = self._next(now_ns)
        return _LAYOUT.pack(*frame) if frame else None

    def on_carrier(self, present: bool, now_ns: int) -> None:
        self.due_ns = now_ns if present else None
        if not present:
            self._end = token.give_up(self._end)

    def skip_to(self, now_ns: int) -> None:
        if self.due_ns is not None:
            if self.up and (left := self._patience.rounds_left):
                # The last round is left to run, since that is the one that forgets.
                skipped = max(0, self._next(now_ns) - self.due_ns) // self._interval_ns
                self._patience = self._patience._replace(rounds_left=max(1, left - skipped))
            self.due_ns, self._end = self._next(now_ns), self._end._replace(quiet=0)

    def _next(self, now_ns: int) -> int:
        """Rounds fall on multiples of the interval, so that a node's ports share a wake-up."""
        return (now_ns // self._interval_ns + 1) * self._interval_ns
