"""The built-in engine: a TCP ring on each rail, all driven at once from one thread.

A bucket is cut into a chunk for each rank. In n - 1 phases the chunks go round and are summed,
and in n - 1 more the sums go round.
"""

import select
import socket
import time
from collections.abc import Iterator

import numpy as np

from testbed.jobs.rank import AllReduce, Buffer
from testbed.jobs.settings import World

# A job listens on one port and dials from the next. Both are fixed, so that ECMP gives a flow the
# same path under every detector.
_FIRST_PORT = 29_500
_CONNECT_WITHIN_S = 60


def version() -> str:
    return "built in"


def connect(world: World, rank: int) -> AllReduce:
    own, following = world.addresses[rank], world.addresses[(rank + 1) % world.ranks]
    port = _FIRST_PORT + 2 * world.job.number
    listeners = [socket.create_server((address, port)) for address in own]
    outgoing = [_dial(source, to, port) for source, to in zip(own, following, strict=True)]
    rings = [
        Ring(rank, world.ranks, sender, listener.accept()[0])
        for sender, listener in zip(outgoing, listeners, strict=True)
    ]
    return lambda buckets: all_reduce(rings, buckets)


def _dial(source: str, address: str, port: int) -> socket.socket:
    deadline = time.monotonic() + _CONNECT_WITHIN_S
    while True:
        try:
            connection = socket.create_connection(
                (address, port), source_address=(source, port + 1)
            )
        except ConnectionRefusedError:  # the next rank is not listening yet
            if time.monotonic() > deadline:
                raise
            time.sleep(0.005)
        else:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection


Waits = list[tuple[socket.socket, int]]


class Ring:
    def __init__(self, rank: int, ranks: int, sender: socket.socket, receiver: socket.socket):
        self._rank, self._ranks = rank, ranks
        self._sender, self._receiver = sender, receiver
        sender.setblocking(False)
        receiver.setblocking(False)

    def reduce(self, bucket: Buffer) -> Iterator[Waits]:
        """Go as far as the sockets allow, then yield what to wait for."""
        chunks = np.array_split(bucket, self._ranks)
        for phase in range(2 * (self._ranks - 1)):
            leaving = chunks[(self._rank - phase) % self._ranks]
            arriving = chunks[(self._rank - phase - 1) % self._ranks]
            summing = phase < self._ranks - 1
            landing = np.empty_like(arriving) if summing else arriving
            yield from self._exchange(leaving.view(np.uint8).data, landing.view(np.uint8).data)
            if summing:
                arriving += landing

    def _exchange(self, unsent: memoryview, unfilled: memoryview) -> Iterator[Waits]:
        while unsent or unfilled:
            waits: Waits = []
            try:
                unsent = unsent[self._sender.send(unsent) :] if unsent else unsent
            except BlockingIOError:
                waits.append((self._sender, select.POLLOUT))
            try:
                unfilled = unfilled[self._receive(unfilled) :] if unfilled else unfilled
            except BlockingIOError:
                waits.append((self._receiver, select.POLLIN))
            if waits and len(waits) == bool(unsent) + bool(unfilled):
                yield waits

    def _receive(self, room: memoryview) -> int:
        if count := self._receiver.recv_into(room):
            return count
        raise ConnectionError("the previous rank closed its connection")


def all_reduce(rings: list[Ring], buckets: list[Buffer]) -> None:
    runnable = [ring.reduce(bucket) for ring, bucket in zip(rings, buckets, strict=True)]
    blocked: dict[Iterator[Waits], Waits] = {}
    while True:
        blocked |= {task: waits for task in runnable if (waits := next(task, None))}
        if not blocked:
            return
        poll = select.poll()
        for waits in blocked.values():
            for connection, event in waits:
                poll.register(connection, event)
        ready = {fd for fd, _ in poll.poll()}
        runnable = [t for t, waits in blocked.items() if any(c.fileno() in ready for c, _ in waits)]
        for task in runnable:
            del blocked[task]
