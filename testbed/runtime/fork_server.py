"""Starts processes by forking one that has done its imports, which takes a few milliseconds.

A fork server has one thread. It is told only what to run, so no fork inherits a fabric, a schedule
or another fork's settings.
"""

import os
import signal
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

from testbed.linux import processes

_MAX_DESCRIPTORS = 8


class Request(NamedTuple):
    argv: Sequence[str]
    """The module to run, and its arguments."""
    environment: Mapping[str, str]
    imports: Sequence[str] = ()
    """Modules for the server to import before it forks."""


def socket_pair() -> tuple[socket.socket, socket.socket]:
    """The clients' and the server's ends. Any number of threads may share the first."""
    return socket.socketpair(type=socket.SOCK_SEQPACKET)


class Fork:
    """A client's handle on a forked process. If the server has gone, the fork counts as killed."""

    def __init__(
        self, server: socket.socket, request: Request, output: int, descriptors: Sequence[int]
    ) -> None:
        """`output` becomes the fork's standard output and error."""
        ours, theirs = socket.socketpair()
        self._channel: Connection[Any, Any] = Connection(ours.detach())
        self._status: int | None = None
        with suppress(ConnectionError):
            with theirs:
                socket.send_fds(server, [b"\0"], [theirs.fileno(), output, *descriptors])
            self._channel.send(request)

    def wait(self, timeout_s: float) -> int | None:
        """The exit status, or minus the number of a fatal signal. None while it still runs."""
        if self._status is None and self._channel.poll(timeout_s):
            try:
                self._status = self._channel.recv()
            except (EOFError, ConnectionError):
                self._status = -signal.SIGKILL
        return self._status

    def kill(self) -> None:
        """Kill the process if it still runs, and close the handle."""
        with suppress(OSError):
            self._channel.send(None)
        self._channel.close()
        self._status = -signal.SIGKILL if self._status is None else self._status


def serve(
    server: socket.socket,
    until: Sequence[int] = (),
    load: Callable[[Sequence[str]], None] = lambda imports: None,
) -> list[int]:
    """Fork for each request, until the clients have gone or one of `until` is readable.

    This returns only in a fork, with the descriptors that were sent for it, in ascending order.
    `sys.argv` and the environment are then the request's.
    """
    forks: dict[int, tuple[int, Connection[Any, Any]]] = {}  # the pid and channel, by pidfd
    while True:
        channels = (channel for _, channel in forks.values() if not channel.closed)
        ready = wait([server, *until, *forks, *channels])
        _attend_to(forks, ready)
        if any(fd in ready for fd in until):
            os._exit(0)
        if server not in ready:
            continue
        if not (received := socket.recv_fds(server, 1, _MAX_DESCRIPTORS)[1]):
            os._exit(0)
        channel: Connection[Any, Any] = Connection(received.pop(0))
        with suppress(EOFError, ConnectionError):  # the client has given up
            request: Request = channel.recv()
            load(request.imports)
            if not (pid := os.fork()):
                server.close()
                channel.close()
                for pidfd, (_, other) in forks.items():
                    other.close()
                    os.close(pidfd)
                return _take_over(request, *received)
            forks[os.pidfd_open(pid)] = pid, channel
        for fd in received:
            os.close(fd)


def _attend_to(forks: "dict[int, tuple[int, Connection[Any, Any]]]", ready: list[Any]) -> None:
    """Report each fork that has ended, and kill each whose client asks for that."""
    for pidfd, (pid, channel) in list(forks.items()):
        if pidfd in ready:
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            with suppress(OSError), channel:
                channel.send(status)
            os.close(pidfd)
            del forks[pidfd]
        elif channel in ready:
            with suppress(EOFError, ConnectionError), channel:
                channel.recv()
                os.kill(pid, signal.SIGKILL)


def _take_over(request: Request, output: int, *descriptors: int) -> list[int]:
    """Make this fork look like a process that was started for the request."""
    os.dup2(output, sys.stdout.fileno())
    os.dup2(output, sys.stderr.fileno())
    os.environ.clear()
    os.environ.update(request.environment)
    sys.argv = list(request.argv)
    processes.set_title(request.argv[0])
    lowest = [os.dup(fd) for fd in descriptors]  # these are not inherited across an exec
    for fd in (output, *descriptors):
        os.close(fd)
    return lowest
