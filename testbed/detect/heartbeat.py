"""Timeout-based detection by BFD's rules: RFC 5880, asynchronous mode, in an Ethernet frame.

The baseline gets its best settings. An end tells its peer of a change at once, and it keeps its
configured pace while down, where the RFC slows to a frame a second.
"""

from enum import IntEnum
from random import Random

from testbed.detect.wire import Layout, Protocol

# BFD's control packet: version and diagnostic, state and flags, multiplier, length,
# my and your discriminator, and the desired send, required receive and echo intervals in µs.
_LAYOUT = Layout(Protocol.HEARTBEAT, "BBBBIIIII")
_BFD_VERSION, _BFD_LENGTH = 1, 24
_PORT = 0xFFFF


class State(IntEnum):
    ADMIN_DOWN = 0
    DOWN = 1
    INIT = 2
    UP = 3


# The three-way handshake (section 6.8.6): my state and the peer's give my next. Others stay.
_HANDSHAKE = {
    (State.DOWN, State.DOWN): State.INIT,
    (State.DOWN, State.INIT): State.UP,
    (State.INIT, State.INIT): State.UP,
    (State.INIT, State.UP): State.UP,
    (State.INIT, State.ADMIN_DOWN): State.DOWN,
    (State.UP, State.DOWN): State.DOWN,
    (State.UP, State.ADMIN_DOWN): State.DOWN,
}


def _discriminator(port_id: int, stream: Random) -> int:
    """Its low half does what the source address does for BFD over IP: it says which port."""
    return stream.randrange(1, 2**16) << 16 | port_id & _PORT


def first_session(
    port_id: int, stream: Random, *, interval_ns: int, multiplier: int, echo: bool
) -> tuple[int, ...]:
    """The same protocol's state in the kernel runtime, as its `struct session`."""
    mine = _discriminator(port_id, stream)
    return State.DOWN, mine, 0, interval_ns // 1000, multiplier | echo << 16


class HeartbeatMachine:
    def __init__(self, port_id: int, stream: Random, *, interval_ns: int, multiplier: int) -> None:
        self.state = State.DOWN
        self._stream = stream
        self._interval_ns = interval_ns
        self._multiplier = multiplier
        self._mine = _discriminator(port_id, stream)
        self._yours = 0
        self._peer_needs_ns = 0
        self._carrier = True
        self._send_at_ns = 0
        self._expires_ns: int | None = None

    @property
    def up(self) -> bool:
        return self.state is State.UP

    @property
    def due_ns(self) -> int | None:
        if not self._carrier:
            return None
        return min(self._send_at_ns, self._expires_ns or self._send_at_ns)

    def on_timer(self, now_ns: int) -> bytes | None:
        if self._expires_ns is not None and now_ns >= self._expires_ns:
            self._forget_peer()
            return self._send(now_ns)
        return self._send(now_ns) if self._carrier and now_ns >= self._send_at_ns else None

    def on_frame(self, payload: bytes, now_ns: int) -> bytes | None:
        if not self._carrier or (fields := _LAYOUT.unpack(payload)) is None:
            return None
        version, flags, multiplier, _, sender, addressee, sends_us, needs_us, _ = fields
        peer = State(flags >> 6)
        stranger = self.up and (sender ^ self._yours) & _PORT
        for_me = addressee == self._mine if addressee else peer <= State.DOWN and not stranger
        if version >> 5 != _BFD_VERSION or not (multiplier and sender and for_me):
            return None
        self._yours, self._peer_needs_ns = sender, needs_us * 1000
        timeout_ns = multiplier * max(self._interval_ns, sends_us * 1000)
        self._expires_ns = now_ns + self.patience_ns(peer, now_ns, timeout_ns)
        before, self.state = self.state, _HANDSHAKE.get((self.state, peer), self.state)
        return self._send(now_ns) if self.state is not before else None

    def on_carrier(self, present: bool, now_ns: int) -> None:
        self._carrier = present
        self._send_at_ns = now_ns
        if not present:
            self._forget_peer()

    def patience_ns(self, peer: State, now_ns: int, timeout_ns: int) -> int:
        """How long to wait for the next frame. One has just come, and gives the peer's state."""
        return timeout_ns

    def _forget_peer(self) -> None:
        self.state, self._yours, self._expires_ns = State.DOWN, 0, None

    def _send(self, now_ns: int) -> bytes:
        # Section 6.8.7: up to 25% early, and at least 10% when one late frame is fatal.
        jitter = self._stream.uniform(0.75, 0.9 if self._multiplier == 1 else 1)
        self._send_at_ns = now_ns + int(jitter * max(self._interval_ns, self._peer_needs_ns))
        interval_us = self._interval_ns // 1000
        header = (_BFD_VERSION << 5, self.state << 6, self._multiplier, _BFD_LENGTH)
        return _LAYOUT.pack(*header, self._mine, self._yours, interval_us, interval_us, 0)
