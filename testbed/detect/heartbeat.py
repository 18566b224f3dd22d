"""Timeout-based detection by BFD's rules: RFC 5880, asynchronous mode, in an Ethernet frame.

This is the baseline for comparisons, so it reads the RFC in its own favour. An end tells its peer
of a change at once, and keeps its configured interval while down, where the RFC slows to one frame
a second.
"""

from collections import deque
from enum import IntEnum
from random import Random

from testbed.detect.wire import Layout, Protocol

# BFD's control packet: version and diagnostic, state and flags, multiplier, length,
# my and your discriminator, and the desired send, required receive and echo intervals in µs.
_LAYOUT = Layout(Protocol.HEARTBEAT, "BBBBIIIII")
_BFD_VERSION, _BFD_LENGTH = 1, 24
_PORT_MASK = 0xFFFF
_JITTERS = 64  # are drawn and then repeat, so that a frame far ahead can be timed at once


class State(IntEnum):
    """BFD's session states, with their values on the wire."""

    ADMIN_DOWN = 0
    DOWN = 1
    INIT = 2
    UP = 3


# The three-way handshake (section 6.8.6): (local state, peer's state) -> next local state.
# Any other pair leaves the state as it is.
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
    """A random discriminator whose low half names the port, as a source address does over IP."""
    return stream.randrange(1, 2**16) << 16 | port_id & _PORT_MASK


def initial_session(
    port_id: int, stream: Random, *, interval_ns: int, multiplier: int, echo: bool
) -> tuple[int, ...]:
    """The words of a new `struct session`, which is this protocol's state in the kernel runtime."""
    mine = _discriminator(port_id, stream)
    return State.DOWN, mine, 0, interval_ns // 1000, multiplier | echo << 16


class HeartbeatMachine:
    """One end of a BFD session."""

    def __init__(self, port_id: int, stream: Random, *, interval_ns: int, multiplier: int) -> None:
        self.state = State.DOWN
        self._interval_ns = interval_ns
        self._multiplier = multiplier
        self._my_discriminator = _discriminator(port_id, stream)
        # Section 6.8.7: up to 25% early, and at least 10% if one late frame ends the session.
        latest = 0.9 if multiplier == 1 else 1
        self._jitters = deque(stream.uniform(0.75, latest) for _ in range(_JITTERS))
        self._your_discriminator = 0
        self._peer_min_rx_ns = 0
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
        version, flags, multiplier, _, sender, addressee, min_tx_us, min_rx_us, _ = fields
        peer = State(flags >> 6)
        wrong_port = self.up and (sender ^ self._your_discriminator) & _PORT_MASK
        for_me = (
            addressee == self._my_discriminator
            if addressee
            else peer <= State.DOWN and not wrong_port
        )
        if version >> 5 != _BFD_VERSION or not (multiplier and sender and for_me):
            return None
        self._your_discriminator, self._peer_min_rx_ns = sender, min_rx_us * 1000
        timeout_ns = multiplier * max(self._interval_ns, min_tx_us * 1000)
        self._expires_ns = now_ns + self.detection_time_ns(peer, now_ns, timeout_ns)
        before, self.state = self.state, _HANDSHAKE.get((self.state, peer), self.state)
        return self._send(now_ns) if self.state is not before else None

    def on_carrier(self, present: bool, now_ns: int) -> None:
        self._carrier = present
        self._send_at_ns = now_ns
        if not present:
            self._forget_peer()

    def detection_time_ns(self, peer: State, now_ns: int, timeout_ns: int) -> int:
        """How long to wait for the next frame, after one that gave `peer` as the peer's state."""
        return timeout_ns

    @property
    def memory_ns(self) -> int | None:
        return (self._multiplier + 3) * self._interval_ns

    def skip_to(self, now_ns: int) -> None:
        cycle_ns = sum(map(self._gap_ns, self._jitters))
        self._send_at_ns += max(0, now_ns - self._send_at_ns) // cycle_ns * cycle_ns
        while self._send_at_ns < now_ns:
            self._send(self._send_at_ns)
        self._expires_ns = None

    def _gap_ns(self, jitter: float) -> int:
        return int(jitter * max(self._interval_ns, self._peer_min_rx_ns))

    def _forget_peer(self) -> None:
        self.state, self._your_discriminator, self._expires_ns = State.DOWN, 0, None

    def _send(self, now_ns: int) -> bytes:
        self._send_at_ns = now_ns + self._gap_ns(self._jitters[0])
        self._jitters.rotate()
        interval_us = self._interval_ns // 1000
        header = (_BFD_VERSION << 5, self.state << 6, self._multiplier, _BFD_LENGTH)
        return _LAYOUT.pack(
            *header, self._my_discriminator, self._your_discriminator, interval_us, interval_us, 0
        )
