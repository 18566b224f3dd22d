"""The program behind `incast` and `elephant`: plain TCP between hosts, under the job's settings.

It replies to each request when it is done. A host that is stopped neither writes nor reads, though
its kernel still sends what it was given. Flows end with a reset, so nothing is left to drain.
"""

import asyncio
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count

from testbed.fabric.addresses import Addresses, dotted
from testbed.faults.actions import Burst, SendFlows
from testbed.inject.effects.background_flows import FlowsRequest
from testbed.linux import priority
from testbed.runtime.program import Program

_FIRST_PORT, _FIRST_SOURCE_PORT = 10_000, 20_000
_CHUNK = memoryview(bytes(1 << 16))
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_RECONNECT_S = 0.1


class FlowRunner:
    def __init__(self, program: Program) -> None:
        self._program, self._site = program, program.site
        self._addresses = Addresses(self._site.fabric)
        self._loop = asyncio.get_running_loop()
        self._running = {host: asyncio.Event() for host in self._site.fabric.hosts}
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._listening: dict[int, tuple[str, int, int]] = {}
        """For each fault id, the host, rail and TCP port on which its receiver listens."""

    async def serve(self) -> None:
        """Handle requests until the control channel closes, or a task fails."""
        control, readable = self._program.control, asyncio.Event()
        self._loop.add_reader(control.fileno(), readable.set)
        async with asyncio.TaskGroup() as group:
            while True:
                self._program.ready()
                while not control.poll():
                    readable.clear()
                    await readable.wait()
                await self.apply(control.recv(), group)

    async def apply(self, request: FlowsRequest, group: asyncio.TaskGroup) -> None:
        for host, running in self._running.items():
            (running.clear if host in request.stopped else running.set)()
        for fault in self._tasks.keys() - request.sends.keys():
            (task := self._tasks.pop(fault)).cancel()
            await asyncio.wait([task])
            del self._listening[fault]
        for fault in sorted(request.sends.keys() - self._tasks.keys()):
            send = request.sends[fault]
            port = self._take_port(fault, send)
            self._tasks[fault] = group.create_task(self._receive(send, port))

    def _take_port(self, fault: int, send: SendFlows) -> int:
        """The receiver's lowest free TCP port, so that other faults do not change a flow's path."""
        taken = set(self._listening.values())
        places = ((send.receiver, send.rail, port) for port in count(_FIRST_PORT))
        self._listening[fault] = next(place for place in places if place not in taken)
        return self._listening[fault][2]

    async def _receive(self, send: SendFlows, port: int) -> None:
        """Listen, start the senders, and accept their connections until cancelled."""
        with self._socket(send.receiver, send.rail, port) as listener:
            listener.listen(len(send.senders))
            to, began_ns = listener.getsockname(), time.monotonic_ns()
            async with asyncio.TaskGroup() as flows:
                for number in range(len(send.senders)):
                    flows.create_task(self._connect(send, number, to, began_ns))
                while True:
                    connection, _ = await self._loop.sock_accept(listener)
                    flows.create_task(self._drain(connection, send.receiver))

    async def _drain(self, connection: socket.socket, host: str) -> None:
        with connection, suppress(OSError):
            while await self._running[host].wait():
                if not await self._loop.sock_recv(connection, len(_CHUNK)):
                    return

    async def _connect(
        self, send: SendFlows, number: int, to: tuple[str, int], began_ns: int
    ) -> None:
        """Run one sender until cancelled. It reconnects if an outage breaks its connection."""
        host = send.senders[number]
        while await self._running[host].wait():
            with (
                self._socket(host, send.rail, _FIRST_SOURCE_PORT + number) as tcp,
                suppress(OSError),
            ):
                await self._loop.sock_connect(tcp, to)
                await self._send(tcp, host, send.burst, began_ns)
            await asyncio.sleep(_RECONNECT_S)

    async def _send(
        self, tcp: socket.socket, host: str, burst: Burst | None, began_ns: int
    ) -> None:
        """Send until cancelled. Bursts are timed from `began_ns`, so all senders burst at once."""
        size_bytes = burst.size_bytes if burst else len(_CHUNK)
        while True:
            for offset in range(0, size_bytes, len(_CHUNK)):
                await self._running[host].wait()
                await self._loop.sock_sendall(tcp, _CHUNK[: size_bytes - offset])
            gap_ns = (began_ns - time.monotonic_ns()) % burst.interval_ns if burst else 0
            await asyncio.sleep(gap_ns / 1e9)

    @contextmanager
    def _socket(self, host: str, rail: int, port: int) -> Iterator[socket.socket]:
        with self._site.namespaces[host].entered():
            tcp = socket.socket()
        with tcp:
            tcp.setblocking(False)
            tcp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            tcp.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, len(_CHUNK))
            tcp.bind((dotted(self._addresses.of(host, rail)), port))
            yield tcp


async def main() -> None:
    try:
        await FlowRunner(Program.join()).serve()
    except* EOFError:
        pass


if __name__ == "__main__":
    with priority.real_time(priority.LOAD):
        asyncio.run(main())
