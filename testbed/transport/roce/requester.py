"""The sending half of a queue pair: it numbers packets, and goes back to resend what was lost.

    An ACK for new packets             starts the timer and the retry count afresh
    A sequence NAK                     acknowledges what is before the gap, spends a retry and
                                       goes back to the gap; one for the packet that is already
                                       being resent is ignored
    The timer                          spends a retry, and goes back to the oldest packet
    Either, with no retry left         fails the queue pair, as completion status 12 does

PSNs are held as integers that never wrap, and are cut to 24 bits only on the wire.
"""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from testbed.spec.retries import Retries
from testbed.transport.roce import packets
from testbed.transport.roce.packets import PSN_MODULUS, Message, Opcode, Packet
from testbed.transport.roce.timer import AckTimer, Retry

_ACK_EVERY = 4

_OPCODES = {  # by whether the packet is its message's first, is its last, and has immediate data
    (True, False, False): Opcode.SEND_FIRST,
    (False, False, False): Opcode.SEND_MIDDLE,
    (False, True, False): Opcode.SEND_LAST,
    (False, True, True): Opcode.SEND_LAST_WITH_IMMEDIATE,
    (True, True, False): Opcode.SEND_ONLY,
    (True, True, True): Opcode.SEND_ONLY_WITH_IMMEDIATE,
}


@dataclass(frozen=True)
class QueuePairSettings:
    retries: Retries
    mtu: int
    """The payload of a full packet."""
    window: int
    """The most packets that may be unacknowledged."""
    short_timeout_ns: int
    """The first timeout of an adaptive timer, and of one whose host was told of a change."""
    adaptive: bool = False


class _Posted(NamedTuple):
    message: Message
    first_psn: int
    end_psn: int


class Requester:
    def __init__(self, settings: QueuePairSettings, peer: int, first_psn: int) -> None:
        """`peer` is the number of the queue pair at the other end."""
        self.failed = False
        self.stale_packets = 0
        """Acknowledgements that said nothing new, or that spoke of packets never sent."""
        self._mtu, self._window, self._peer = settings.mtu, settings.window, peer
        self._ack_every = max(1, min(_ACK_EVERY, settings.window // 2))
        self._timer = AckTimer(
            settings.retries, settings.short_timeout_ns, adaptive=settings.adaptive
        )
        self._posted: deque[_Posted] = deque()
        self._oldest = self._next = self._sent_end = self._posted_end = first_psn
        self._retrying = False

    @property
    def due_ns(self) -> int | None:
        """When to call `on_timer`."""
        return self._timer.due_ns

    @property
    def incomplete(self) -> list[Message]:
        """The messages that are not wholly acknowledged. Any of them may have arrived."""
        return [posted.message for posted in self._posted]

    def post(self, message: Message) -> None:
        first = self._posted_end
        self._posted_end += max(1, -(-len(message.data) // self._mtu))
        self._posted.append(_Posted(message, first, self._posted_end))

    def to_send(self, now_ns: int) -> list[Packet]:
        """The packets to send now: as many as the window has room for."""
        psn, limit = self._next, min(self._posted_end, self._oldest + self._window)
        if psn >= limit or self.failed:
            return []
        self._next, self._sent_end = limit, max(self._sent_end, limit)
        if self._timer.due_ns is None:
            self._timer.start(now_ns)
        burst, mtu, peer = [], self._mtu, self._peer
        for (data, immediate), first, end in self._posted:
            while psn < end and psn < limit:
                index, is_last = psn - first, psn + 1 == end
                word = immediate if is_last else None
                opcode = _OPCODES[index == 0, is_last, word is not None]
                ack_request = is_last or (index + 1) % self._ack_every == 0
                payload = data[index * mtu : (index + 1) * mtu]
                burst.append(Packet(opcode, peer, psn % PSN_MODULUS, ack_request, word, payload))
                psn += 1
        return burst

    def on_acknowledge(self, packet: Packet, now_ns: int) -> Retry | None:
        is_nak = packet.syndrome == packets.SEQUENCE_NAK
        if not is_nak and packet.syndrome > packets.ACK:
            raise packets.MalformedError("it is neither an ACK nor a sequence NAK")
        # An ACK names the last packet that arrived, and a NAK the first that did not.
        psn = self._oldest + packets.psn_distance(packet.psn, self._oldest)
        if self.failed or not self._oldest <= psn < self._sent_end:
            self.stale_packets += 1
        elif not is_nak:
            self._advance(psn + 1, now_ns)
        elif psn == self._oldest and self._retrying:
            self.stale_packets += 1
        else:
            self._advance(psn, now_ns)
            return self._go_back(self._timer.on_nak(now_ns))
        return None

    def on_timer(self, now_ns: int) -> Retry | None:
        retry = self._timer.on_timer(now_ns)
        return retry and self._go_back(retry)

    def on_path_change(self, now_ns: int, settles_ns: int) -> Retry | None:
        """The host has learnt that this queue pair's path has changed. It resends at once."""
        retry = self._timer.on_path_change(now_ns, settles_ns)
        return retry and self._go_back(retry)

    def fail(self) -> None:
        """Stop sending for good."""
        self.failed = True
        self._timer.stop()

    def _advance(self, oldest: int, now_ns: int) -> None:
        self._oldest, self._next, self._retrying = oldest, max(self._next, oldest), False
        while self._posted and self._posted[0].end_psn <= oldest:
            self._posted.popleft()
        if oldest == self._sent_end:
            self._timer.stop()
        else:
            self._timer.start(now_ns)

    def _go_back(self, retry: Retry) -> Retry:
        self._next, self._retrying = self._oldest, True
        if retry.exceeded:
            self.fail()
        return retry
