"""How a rank hands a collective to its host's NICs, and learns that it is done.

The buffers are in shared memory, and only a few words cross a socket. So a paused rank can never
block the NICs.
"""

import mmap
import os
import socket
from collections import deque
from struct import Struct
from typing import NamedTuple

import numpy as np

from testbed.jobs.buffers import Buffer, result_shape
from testbed.jobs.engines import Transfer
from testbed.jobs.settings import World
from testbed.spec.collectives import COLLECTIVES

_SLOTS_A_RAIL = 2  # a step's transfer can wait behind a probe
_REQUEST = Struct("IIII")
_COMPLETION = Struct("Iq")  # the rail, and the time


class Request(NamedTuple):
    rail: int
    slot: int
    height: int
    width: int


class Channel:
    """Between one rank and its NICs. It is made before either process is forked."""

    def __init__(self, world: World) -> None:
        self.rank_end, self.nic_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._collective, self._ranks = COLLECTIVES[world.job.collective], world.ranks
        vote_values = 2 * world.rails * world.ranks**2  # what steering may put before the data
        self._values = world.job.size_bytes // 4 + vote_values
        # Only the pages that are written take memory.
        size = 4 * 2 * self._values * _SLOTS_A_RAIL * world.rails
        fd = os.memfd_create("collective")
        os.ftruncate(fd, size)
        self._memory = np.frombuffer(mmap.mmap(fd, size), np.float32)
        os.close(fd)

    def buffers(self, request: Request) -> tuple[Buffer, Buffer]:
        """The collective's input and its result, which for an all-reduce are the same."""
        rail, slot, height, width = request
        first = 2 * self._values * (rail * _SLOTS_A_RAIL + slot)
        rows = self._memory[first : first + height * width].reshape(height, width)
        if (shape := result_shape(self._collective, width, self._ranks)) is None:
            return rows, rows
        first += self._values
        return rows, self._memory[first : first + shape[0] * width].reshape(shape)

    def next_request(self) -> Request:
        return Request(*_REQUEST.unpack(self.nic_end.recv(_REQUEST.size)))

    def complete(self, rail: int, now_ns: int) -> None:
        """Tell the rank that the oldest collective on this rail is done."""
        self.nic_end.send(_COMPLETION.pack(rail, now_ns))


class OffloadCommunicator:
    """The rank's end."""

    def __init__(self, channel: Channel, world: World) -> None:
        self._channel = channel
        self._queues: list[deque[Transfer]] = [deque() for _ in range(world.rails)]
        self._started = [0] * world.rails

    def start(self, rail: int, rows: Buffer) -> Transfer:
        while len(self._queues[rail]) == _SLOTS_A_RAIL:
            self._take_completion()
        request = Request(rail, self._started[rail] % _SLOTS_A_RAIL, *rows.shape)
        self._started[rail] += 1
        shared_rows, result = self._channel.buffers(request)
        shared_rows[:] = rows
        self._channel.rank_end.send(_REQUEST.pack(*request))
        self._queues[rail].append(transfer := Transfer(result))
        return transfer

    def wait(self, transfers: list[Transfer]) -> None:
        while any(transfer.done_ns is None for transfer in transfers):
            self._take_completion()

    def _take_completion(self) -> None:
        rail, done_ns = _COMPLETION.unpack(self._channel.rank_end.recv(_COMPLETION.size))
        transfer = self._queues[rail].popleft()
        transfer.result, transfer.done_ns = transfer.result.copy(), done_ns
