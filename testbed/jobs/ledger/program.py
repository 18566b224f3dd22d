"""The program that runs the ledger on a mesh: over each link, one channel for each protocol.

Senders send at the start of a round and receivers answer halfway through, so every channel is in
mid-exchange whenever a link is cut. Messages are UDP datagrams to the neighbour's address, and
follow the node's routes. The program is told when a node stops or starts, and nothing else about
faults.
"""

import os
import socket
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from select import select
from struct import Struct
from typing import NamedTuple

from testbed import journal
from testbed.fabric.addresses import Addresses, dotted
from testbed.jobs.ledger import atomic, retry
from testbed.jobs.ledger.atomic import Message
from testbed.jobs.ledger.audit import ITEM_BYTES
from testbed.jobs.ledger.channel import Channel
from testbed.linux.priority import JOB_NICENESS
from testbed.runtime.program import Power, Program
from testbed.runtime.site import Site

_DATAGRAM = Struct(f"!H?BQ{ITEM_BYTES}s")  # channel, detoured, then the message
FRAME_BYTES = 14 + 20 + 8 + _DATAGRAM.size
_SENDER_PORT, _RECEIVER_PORT = 7001, 7002
_TTL = 64
_IP_RECVTTL = 12
_MAX_DATAGRAMS_PER_TURN = 512


@dataclass(frozen=True)
class LedgerSettings:
    round_ns: int
    tries: int
    """The number of unanswered rounds after which timeout-and-retry abandons an item."""


class Endpoint:
    """The UDP socket that all of one host's senders, or all of its receivers, share."""

    def __init__(self, site: Site, host: str, address: tuple[str, int]) -> None:
        self.address = address
        with site.namespaces[host].entered():
            self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._socket.setsockopt(socket.IPPROTO_IP, socket.IP_TTL, _TTL)
        self._socket.setsockopt(socket.IPPROTO_IP, _IP_RECVTTL, 1)
        self._socket.bind(address)

    def send(self, to: "Endpoint", channel: int, message: Message, detoured: bool = False) -> None:
        with suppress(OSError):  # lost, as on a wire
            self._socket.sendto(_DATAGRAM.pack(channel, detoured, *message), to.address)

    def receive(self) -> Iterator[tuple[int, Message, bool]]:
        """Yield the channel number, message and `detoured` flag of each waiting datagram.

        A lowered TTL shows that a node forwarded the datagram. An answer also inherits the flag of
        the message that it answers.
        """
        for _ in range(_MAX_DATAGRAMS_PER_TURN):
            try:
                data, ((_, _, ttl),), *_ = self._socket.recvmsg(_DATAGRAM.size, socket.CMSG_LEN(4))
            except BlockingIOError:
                return
            channel, detoured, *fields = _DATAGRAM.unpack(data)
            yield channel, Message(*fields), detoured or int.from_bytes(ttl, sys.byteorder) < _TTL


class LinkChannel(NamedTuple):
    protocol: journal.Transfer
    channel: Channel
    source: str
    destination: str


class LedgerProgram:
    def __init__(self, site: Site, settings: LedgerSettings) -> None:
        hosts, addresses = site.fabric.hosts, Addresses(site.fabric)
        self._senders, self._receivers = (
            {host: Endpoint(site, host, (dotted(addresses.of(host)), port)) for host in hosts}
            for port in (_SENDER_PORT, _RECEIVER_PORT)
        )
        self._running = dict.fromkeys(hosts, True)
        self._round_ns, self._round = settings.round_ns, time.monotonic_ns() // settings.round_ns
        self._channels: list[LinkChannel] = []
        for link in site.fabric.links:
            a, b = (end.node for end in link.ends)
            four_way = Channel(link.name, atomic.Sender(), atomic.Receiver())
            baseline = Channel(link.name, retry.Sender(), retry.Receiver(), settings.tries)
            self._channels += [
                LinkChannel("ledger", four_way, a, b),
                LinkChannel("retry", baseline, a, b),
            ]

    def on_power(self, power: Power) -> None:
        self._running[power.node] = power.software

    def senders_turn(self) -> None:
        last, self._round = self._round, time.monotonic_ns() // self._round_ns
        skipped = max(0, self._round - last - 1)
        for number, answer, detoured in self._receive_all(self._senders):
            self._channels[number].channel.at_sender(answer, detoured)
        for number, (_, channel, source, destination) in enumerate(self._channels):
            if self._running[source]:
                self._senders[source].send(
                    self._receivers[destination], number, channel.on_round(skipped)
                )

    def receivers_turn(self) -> None:
        for number, message, detoured in self._receive_all(self._receivers):
            _, channel, source, destination = self._channels[number]
            if answer := channel.at_receiver(message):
                self._receivers[destination].send(self._senders[source], number, answer, detoured)

    def audits(self) -> Iterator[journal.Audit]:
        totals: dict[journal.Transfer, Counter[str]] = {}
        for link_channel in self._channels:
            totals.setdefault(link_channel.protocol, Counter()).update(link_channel.channel.audit())
        for protocol, counts in totals.items():
            yield journal.Audit(time.monotonic_ns(), protocol, **counts)

    def _receive_all(self, endpoints: dict[str, Endpoint]) -> Iterator[tuple[int, Message, bool]]:
        for host, endpoint in endpoints.items():
            if self._running[host]:
                yield from endpoint.receive()


def main() -> None:
    program = Program.join()
    os.nice(JOB_NICENESS)
    ledger, turn_ns = LedgerProgram(program.site, program.settings), program.settings.round_ns // 2
    program.ready()
    with suppress(EOFError, ConnectionError):
        for turn in cycle((ledger.senders_turn, ledger.receivers_turn)):
            while select([program.control], [], [], -time.monotonic_ns() % turn_ns / 1e9)[0]:
                ledger.on_power(program.control.recv())
            turn()
    for audit in ledger.audits():
        program.journal.write(audit)


if __name__ == "__main__":
    main()
