"""The `ring` engine: a TCP ring on each rail, all driven at once from one thread."""

import select
import socket
import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from testbed.jobs import algorithms
from testbed.jobs.buffers import Buffer, result_buffer
from testbed.jobs.engines import Transfer
from testbed.jobs.settings import World
from testbed.spec.collectives import COLLECTIVES, CollectiveName

# A job listens on one port and connects from the next. Both are fixed, so that ECMP gives a flow
# the same path under every detector.
_FIRST_PORT = 29_500
_CONNECT_WITHIN_S = 60

Waits = list[tuple[socket.socket, int]]
Task = Iterator[Waits]
"""A collective in progress. It runs until its sockets would block, and yields what to poll for."""
Peers = dict[int, socket.socket]
"""Connections to other ranks, by their distance round the ring."""


def version() -> str:
    return "built in"


def connect(world: World, rank: int) -> "RingCommunicator":
    by_rail, ranks = list(zip(*world.addresses(), strict=True)), world.ranks
    port = _FIRST_PORT + 2 * world.job.number
    distances = algorithms.distances(world.job.collective, ranks)
    listeners = [socket.create_server((rail[rank], port), backlog=ranks) for rail in by_rail]
    outgoing = [
        {d: _connect_to(rail[rank], rail[(rank + d) % ranks], port) for d in distances}
        for rail in by_rail
    ]
    rings = []
    for rail, listener, senders in zip(by_rail, listeners, outgoing, strict=True):
        accepted = (listener.accept() for _ in distances)
        receivers = {(rank - rail.index(address)) % ranks: tcp for tcp, (address, _) in accepted}
        rings.append(Ring(rank, ranks, senders, receivers))
    return RingCommunicator(rings, world.job.collective)


def _connect_to(source: str, address: str, port: int) -> socket.socket:
    deadline = time.monotonic() + _CONNECT_WITHIN_S
    while True:
        connection = socket.socket()
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.bind((source, port + 1))
        try:
            connection.connect((address, port))
        except ConnectionRefusedError:  # that rank is not listening yet
            connection.close()
            if time.monotonic() > deadline:
                raise
            time.sleep(0.005)
        else:
            return connection


class Ring:
    """One rank's connections on one rail."""

    def __init__(self, rank: int, ranks: int, senders: Peers, receivers: Peers) -> None:
        self._rank, self.ranks = rank, ranks
        self._senders, self._receivers = senders, receivers
        for connection in (*senders.values(), *receivers.values()):
            connection.setblocking(False)

    def run(self, collective: CollectiveName, rows: Buffer, result: Buffer) -> Task:
        for exchange in algorithms.exchanges(collective, self._rank, self.ranks, rows, result):
            yield from self._exchange(*exchange)

    def _exchange(self, outgoing_row: Buffer, incoming_row: Buffer, distance: int) -> Task:
        sender, receiver = self._senders[distance], self._receivers[distance]
        unsent, unfilled = outgoing_row.view(np.uint8).data, incoming_row.view(np.uint8).data
        while unsent or unfilled:
            waits: Waits = []
            try:
                unsent = unsent[sender.send(unsent) :] if unsent else unsent
            except BlockingIOError:
                waits.append((sender, select.POLLOUT))
            try:
                unfilled = unfilled[_receive(receiver, unfilled) :] if unfilled else unfilled
            except BlockingIOError:
                waits.append((receiver, select.POLLIN))
            if waits and len(waits) == bool(unsent) + bool(unfilled):
                yield waits


def _receive(receiver: socket.socket, buffer: memoryview) -> int:
    if count := receiver.recv_into(buffer):
        return count
    raise ConnectionError("another rank closed its connection")


class RingCommunicator:
    """One rank's rings, each with a queue of collectives."""

    def __init__(self, rings: list[Ring], collective: CollectiveName) -> None:
        self._rings, self._collective = rings, collective
        self._queues: list[deque[tuple[Task, Transfer]]] = [deque() for _ in rings]
        self._blocked: dict[int, Waits] = {}

    def start(self, rail: int, rows: Buffer) -> Transfer:
        ring = self._rings[rail]
        transfer = Transfer(result_buffer(COLLECTIVES[self._collective], rows, ring.ranks))
        task = ring.run(self._collective, rows, transfer.result)
        self._queues[rail].append((task, transfer))
        self._advance(rail)
        return transfer

    def wait(self, transfers: list[Transfer]) -> None:
        while any(transfer.done_ns is None for transfer in transfers):
            poll, rails = select.poll(), {}
            for rail, waits in self._blocked.items():
                for connection, event in waits:
                    poll.register(connection, event)
                    rails[connection.fileno()] = rail
            for rail in {rails[fd] for fd, _ in poll.poll()}:
                self._advance(rail)

    def _advance(self, rail: int) -> None:
        self._blocked.pop(rail, None)
        while queue := self._queues[rail]:
            task, transfer = queue[0]
            if waits := next(task, None):
                self._blocked[rail] = waits
                return
            transfer.done_ns = time.monotonic_ns()
            queue.popleft()
