"""Measures one link on the wire, with numbered UDP datagrams and the kernel's stamps on them.

It is a program in the lab, so that a measurement costs no new process.
"""

import select
import socket
import statistics
import struct
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, groupby
from typing import NamedTuple

from testbed.fabric.addresses import dotted, link_address
from testbed.runtime.program import Program

HEADERS = 42  # Ethernet, IP and UDP
IP_RECVERR, SO_SNDBUFFORCE, SO_RCVBUFFORCE, SO_TIMESTAMPNS = 11, 32, 33, 35
MARK = struct.Struct("QQ")  # number, and when it was sent


class Train(NamedTuple):
    sender: str
    frames: int
    frame_bytes: int = 100
    gap_s: float = 0
    tos: int = 0
    quiet_s: float = 0.1
    """The measurement ends when nothing has arrived for this long."""


class Arrival(NamedTuple):
    number: int
    sent_ns: int
    arrived_ns: int
    intact: bool


@dataclass
class Reading:
    train: Train
    refused: int
    """Sends that the sender's own kernel said had failed."""
    arrivals: list[Arrival]

    @property
    def lost(self):
        return sorted(set(range(self.train.frames)) - {a.number for a in self.arrivals})

    @property
    def bursts(self):
        """The length of each run of lost frames."""
        runs = groupby(enumerate(self.lost), key=lambda pair: pair[1] - pair[0])
        return [len(list(run)) for _, run in runs]

    @property
    def duplicated(self):
        return [n for n, copies in Counter(a.number for a in self.arrivals).items() if copies > 1]

    @property
    def overtaken(self):
        late, newest = [], -1
        for arrival in self.arrivals:
            late += [arrival.number] * (arrival.number < newest)
            newest = max(newest, arrival.number)
        return late

    @property
    def delays_ms(self):
        return [(a.arrived_ns - a.sent_ns) / 1e6 for a in self.arrivals]

    @property
    def delay_ms(self):
        return statistics.median(self.delays_ms)

    @property
    def rate_mbit(self):
        """The median over stretches of ten frames, which a pause of the machine does not move."""
        times = [a.arrived_ns for a in self.arrivals]
        spans = [b - a for a, b in zip(times, times[10:], strict=False)]
        return 10 * 8e3 * self.train.frame_bytes / statistics.median(spans)


class Meter:
    def __init__(self, lab, first_udp_port=5000):
        self._lab, self._name = lab, f"meter {first_udp_port}"
        lab.launch(self._name, __name__, first_udp_port)

    def send(self, *arguments, **options):
        self.start(*arguments, **options)
        return self.finish()

    def start(self, *arguments, **options):
        self._train = Train(*arguments, **options)
        self._lab.tell(self._name, tuple(self._train))

    def finish(self):
        refused, arrivals = self._lab.wait_ready(self._name)["reading"]
        return Reading(self._train, refused, [Arrival(*arrival) for arrival in arrivals])


def bound_socket(site, port, udp_port):
    with site.namespaces[port.node].entered():
        udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    for option in (SO_SNDBUFFORCE, SO_RCVBUFFORCE):
        udp.setsockopt(socket.SOL_SOCKET, option, 64 << 20)
    udp.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    udp.setsockopt(socket.IPPROTO_IP, IP_RECVERR, 1)
    udp.bind((dotted(link_address(port.id)), udp_port))
    return udp


def run(site, train, udp_port):
    port = site.fabric.port(train.sender)
    sender, receiver = (bound_socket(site, p, udp_port) for p in (port, site.fabric.peer(port)))
    sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, train.tos)
    sender.connect(receiver.getsockname())
    filling = bytes(n % 251 for n in range(train.frame_bytes - HEADERS - MARK.size))
    refused, arrivals = 0, []
    for number in range(train.frames):
        try:
            sender.send(MARK.pack(number, time.time_ns()) + filling)
        except OSError:
            refused += 1
        if train.gap_s:
            time.sleep(train.gap_s)
    # Several short waits, so that a pause of the machine uses up only one.
    while any(select.select([receiver], [], [], train.quiet_s / 10)[0] for _ in range(10)):
        with suppress(BlockingIOError):  # a datagram with a wrong checksum
            data, ((_, _, stamp),), _, _ = receiver.recvmsg(1 << 14, 64)
            seconds, nanoseconds = struct.unpack("ll", stamp)
            intact = data[MARK.size :] == filling
            arrivals.append((*MARK.unpack_from(data), seconds * 10**9 + nanoseconds, intact))
    return refused, arrivals


if __name__ == "__main__":
    program = Program.join()
    with suppress(EOFError):
        for udp_port in count(program.settings):
            program.ready(reading=run(program.site, Train(*program.control.recv()), udp_port))
