"""Queue pairs on ordinary UDP sockets, which need no privilege and no kernel module.

A socket stays in the network namespace in which it was opened. Nothing here blocks: the caller
polls `Port.sockets`, and calls each queue pair's `on_timer` when it is due.
"""

import socket
import sys
from collections import Counter
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import NamedTuple, Protocol

from testbed.transport.roce import packets
from testbed.transport.roce.packets import UDP_PORT, Flow, Message, Opcode, Packet
from testbed.transport.roce.requester import QueuePairSettings, Requester
from testbed.transport.roce.responder import Responder
from testbed.transport.roce.timer import Retry

_IP_PKTINFO, _IP_MTU_DISCOVER, _ALWAYS_DONT_FRAGMENT, _SO_NO_CHECK = 8, 10, 2, 11
_PKTINFO_SPACE = socket.CMSG_SPACE(12)
_LONGEST_DATAGRAM = max(packets.PATH_MTUS) + packets.HEADER_BYTES
_RECEIVE_BUFFER = 4 << 20  # the kernel lowers this to the machine's limit
_ACKNOWLEDGE = Opcode.ACKNOWLEDGE  # since each look-up on an enum is slow
_BLOCKED_FOR_NS = 1_000_000


class End(NamedTuple):
    """What the two ends of a queue pair tell each other when they connect."""

    address: str
    number: int
    first_psn: int
    source_port: int | None
    """None for a peer that chooses its own, and does not say."""


class Listener(Protocol):
    def on_message(self, pair: "QueuePair", message: Message, now_ns: int) -> None: ...

    def on_retry(self, pair: "QueuePair", retry: Retry, now_ns: int) -> None: ...


@lru_cache(maxsize=1 << 14)
def _flow(source: tuple[str, int], destination: str) -> Flow:
    return Flow(*source, destination)


class Port:
    """One address of a host. It hands each packet that arrives to its queue pair, or counts it."""

    def __init__(
        self,
        address: str,
        ifindexes: Collection[int] = (),
        on_due: Callable[[int], None] = lambda due_ns: None,
    ) -> None:
        """With `ifindexes`, it takes only the packets that arrive on those interfaces.

        `on_due` is given a queue pair's `due_ns` whenever that may have become earlier.
        """
        self.address, self._on_due = address, on_due
        self._ifindexes = {index.to_bytes(4, sys.byteorder) for index in ifindexes}
        self.pairs: dict[int, QueuePair] = {}
        self.sockets: list[socket.socket] = []
        self._dropped = Counter[str]()
        self._listen()

    @property
    def dropped(self) -> Counter[str]:
        """How many packets were `malformed`, `foreign`, `stale` and `out_of_sequence`."""
        counts = self._dropped.copy()
        for pair in self.pairs.values():
            counts["stale"] += pair.requester.stale_packets + pair.responder.duplicates
            counts["out_of_sequence"] += pair.responder.out_of_sequence
        return counts

    def connect(
        self, own: End, peer: End, settings: QueuePairSettings, listener: Listener
    ) -> "QueuePair":
        if peer.source_port is not None:
            # Several jobs may use this address, and the kernel prefers a connected socket.
            self._listen().connect((peer.address, peer.source_port))
        self.pairs[own.number] = pair = QueuePair(own, peer, settings, listener, self._on_due)
        return pair

    def read(self, receiver: socket.socket, now_ns: int) -> None:
        """Take one packet from one of `sockets`. At a lab's rates, there is seldom another."""
        try:
            if self._ifindexes:
                datagram, ancillary, _, source = receiver.recvmsg(_LONGEST_DATAGRAM, _PKTINFO_SPACE)
            else:
                datagram, source = receiver.recvfrom(_LONGEST_DATAGRAM)
        except OSError:  # it held an ICMP error, which RoCE ignores, or a wrong UDP checksum
            return
        if self._ifindexes and ancillary[0][2][:4] not in self._ifindexes:
            self._dropped["foreign"] += 1
        else:
            self.on_datagram(datagram, _flow(source, self.address), now_ns)

    def on_datagram(self, datagram: bytes, flow: Flow, now_ns: int) -> None:
        try:
            packet = packets.parse(datagram, flow)
            pair = self.pairs.get(packet.queue_pair)
            if pair and pair.peer.address == flow.source:
                pair.on_packet(packet, now_ns)
            else:
                self._dropped["foreign"] += 1
        except packets.MalformedError:
            self._dropped["malformed"] += 1

    def close(self) -> None:
        for opened in (*self.sockets, *(pair.socket for pair in self.pairs.values())):
            opened.close()

    def _listen(self) -> socket.socket:
        receiver = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
        receiver.setsockopt(socket.IPPROTO_IP, _IP_PKTINFO, bool(self._ifindexes))
        receiver.bind((self.address, UDP_PORT))
        self.sockets.append(receiver)
        return receiver


class QueuePair:
    """Both halves of a queue pair, and the socket that gives it a source port of its own."""

    def __init__(
        self,
        own: End,
        peer: End,
        settings: QueuePairSettings,
        listener: Listener,
        on_due: Callable[[int], None],
    ) -> None:
        self.own, self.peer, self._listener, self._on_due = own, peer, listener, on_due
        self.requester = Requester(settings, peer.number, own.first_psn)
        self.responder = Responder(settings.mtu, peer.number, peer.first_psn)
        # It stays unconnected and never fragments, so that the IP id, which the ICRC covers, is 0.
        self.socket = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self.socket.setsockopt(socket.IPPROTO_IP, _IP_MTU_DISCOVER, _ALWAYS_DONT_FRAGMENT)
        self.socket.setsockopt(socket.SOL_SOCKET, _SO_NO_CHECK, 1)  # the ICRC takes its place
        self.socket.bind((own.address, own.source_port or 0))
        self._flow = Flow(own.address, self.socket.getsockname()[1], peer.address)
        self._destination = peer.address, UDP_PORT
        self._held: list[Packet] = []
        self._blocked_until_ns: int | None = None

    @property
    def due_ns(self) -> int | None:
        return self._blocked_until_ns or self.requester.due_ns

    def post(self, message: Message, now_ns: int) -> None:
        self.requester.post(message)
        self._after(None, now_ns)

    def on_packet(self, packet: Packet, now_ns: int) -> None:
        if packet.opcode is _ACKNOWLEDGE:
            self._after(self.requester.on_acknowledge(packet, now_ns), now_ns)
            return
        reply, message = self.responder.on_send(packet)
        if reply:
            self._send([reply])
        if message:
            self._listener.on_message(self, message, now_ns)

    def on_timer(self, now_ns: int) -> None:
        self._after(self.requester.on_timer(now_ns), now_ns)

    def on_path_change(self, now_ns: int, settles_ns: int) -> None:
        self._after(self.requester.on_path_change(now_ns, settles_ns), now_ns)

    def _after(self, retry: Retry | None, now_ns: int) -> None:
        """Send what the requester now has to send, and report its retry."""
        held, self._held, self._blocked_until_ns = self._held, [], None
        burst = held if held and not retry else self.requester.to_send(now_ns)
        if (sent := self._send(burst)) < len(burst) or held:
            self._held, self._blocked_until_ns = burst[sent:], now_ns + _BLOCKED_FOR_NS
        if (due_ns := self.due_ns) is not None:
            self._on_due(due_ns)
        if retry:
            self._listener.on_retry(self, retry, now_ns)

    def _send(self, burst: list[Packet]) -> int:
        """Returns how many packets went before the socket's buffer was full."""
        for sent, packet in enumerate(burst):
            try:
                self.socket.sendto(packets.pack(packet, self._flow), self._destination)
            except BlockingIOError:
                return sent
            except OSError:
                pass  # With no route the packet is lost, as it is from a NIC whose port is down.
        return len(burst)
