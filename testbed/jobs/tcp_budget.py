"""Holds a job that runs over TCP to NCCL's retry budget, from outside its processes.

Each connection with unacknowledged data runs the ACK timer of a RoCE queue pair. TCP chooses its
own times to resend, so at each timeout a UDP probe with the connection's addresses and ports stands
in for the retry. An answer counts as progress. So TCP's backoff can lengthen a stall, but cannot
end the job. The far end's answer is sent from here, as a NIC's would be while its host is paused.
"""

import os
import select
import socket
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from testbed.fabric.addresses import Addresses, dotted
from testbed.jobs.settings import JobSettings
from testbed.jobs.watchdog import Death, retry_exceeded
from testbed.linux import processes
from testbed.linux.tcp_sockets import Connection, Sending, TcpSockets
from testbed.runtime.site import Site
from testbed.spec.retries import NEVER_NS, Retries
from testbed.transport.roce.timer import AckTimer

_POLLS_A_TIMEOUT = 20
_POLL_NS = (10_000_000, 100_000_000)
_IP_AND_UDP_HEADERS = 28
_PROBE, _ANSWER = b"?", b"!"


class _Waiting(NamedTuple):
    """A connection whose data has not been acknowledged since its timer started."""

    acknowledged_bytes: int
    timer: AckTimer


class TcpBudget:
    """Its descriptor becomes readable when a connection's retries are spent."""

    def __init__(self, site: Site, job: JobSettings) -> None:
        """For a job that has no retry budget, or that runs over RoCE, it does nothing."""
        self._failure: Death | None = None
        self._site, self._retries = site, job.retries or Retries(NEVER_NS, 0)
        self._applies = self._retries.timeout_ns != NEVER_NS and not job.roce
        poll_ns = self._retries.timeout_ns // _POLLS_A_TIMEOUT
        self._poll_ns = min(max(_POLL_NS[0], poll_ns), _POLL_NS[1])
        self._failed = os.eventfd(0, os.EFD_NONBLOCK)
        self._sockets: dict[str, TcpSockets] = {}
        self._holders: dict[str, tuple[str, int]] = {}
        self._waiting: dict[Connection, _Waiting] = {}
        self._is_own: dict[int, bool] = {}
        self._probe_sockets: dict[tuple[str, int], socket.socket] = {}
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    def fileno(self) -> int:
        return self._failed

    @property
    def death(self) -> Death:
        """Why the job dies. Read it once the descriptor is readable."""
        return self._failure or sys.exit(1)  # the thread has crashed, and printed why

    def watch(self, hosts: Collection[str]) -> None:
        """Start afresh, on the connections between these hosts' rails."""
        self.stop()
        if not self._applies:
            return
        fabric, addresses = self._site.fabric, Addresses(self._site.fabric)
        rails = [(host, rail) for host in hosts for rail in range(fabric.rails_of(host))]
        self._holders = {dotted(addresses.of(*holder)): holder for holder in rails}
        self._sockets = {}
        for host in hosts:
            with self._site.namespaces[host].entered():
                self._sockets[host] = TcpSockets()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self._thread:
            self._stop.set()
            self._thread.join()
        self._thread, self._failure = None, None
        self._stop.clear()
        for probe_socket in self._probe_sockets.values():
            probe_socket.close()
        self._waiting, self._probe_sockets = {}, {}
        with suppress(BlockingIOError):
            os.eventfd_read(self._failed)

    def _run(self) -> None:
        try:
            while not (self._stop.is_set() or self._failure):
                self._poll()
                dues_ns = (waiting.timer.due_ns or 0 for waiting in self._waiting.values())
                self._read_probes(min([time.monotonic_ns() + self._poll_ns, *dues_ns]))
        finally:
            if not self._stop.is_set():
                os.eventfd_write(self._failed, 1)

    def _poll(self) -> None:
        sending = {
            connection: state
            for sockets in self._sockets.values()
            for connection, state in sockets.sending().items()
            if connection.source[0] in self._holders and connection.destination[0] in self._holders
        }
        self._waiting = {
            connection: waiting
            for connection, waiting in self._waiting.items()
            if connection in sending
            and sending[connection].acknowledged_bytes == waiting.acknowledged_bytes
        }
        now_ns = time.monotonic_ns()
        for connection, state in sending.items():
            if (waiting := self._waiting.get(connection)) is None:
                timer = AckTimer(self._retries, self._retries.timeout_ns)
                timer.start(now_ns)
                self._waiting[connection] = _Waiting(state.acknowledged_bytes, timer)
            elif now_ns >= (waiting.timer.due_ns or 0):
                self._on_timeout(connection, state, waiting.timer, now_ns)

    def _on_timeout(
        self, connection: Connection, state: Sending, timer: AckTimer, now_ns: int
    ) -> None:
        source, destination, inode = connection
        if inode not in self._is_own:
            pids = processes.descendants()
            self._is_own[inode] = any(processes.holds_socket(pid, inode) for pid in pids)
        if not self._is_own[inode]:  # it is another job's, or a background flow's
            timer.start(now_ns)
        elif timer.expire(now_ns):
            self._probe_socket(destination)
            size = min(state.unacknowledged_bytes, self._site.fabric.mtu - _IP_AND_UDP_HEADERS)
            with suppress(OSError):  # there is no route
                self._probe_socket(source).sendto(_PROBE * size, destination)
        else:
            (host, rail), (peer, _) = self._holders[source[0]], self._holders[destination[0]]
            self._failure = retry_exceeded(host, peer, rail)

    def _probe_socket(self, end: tuple[str, int]) -> socket.socket:
        if end not in self._probe_sockets:
            with self._site.namespaces[self._holders[end[0]][0]].entered():
                opened = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
            opened.bind(end)
            self._probe_sockets[end] = opened
        return self._probe_sockets[end]

    def _read_probes(self, until_ns: int) -> None:
        """Until then, answer the probes that arrive, and take each answer for progress."""
        poll, ends = select.poll(), {it.fileno(): end for end, it in self._probe_sockets.items()}
        for fd in ends:
            poll.register(fd, select.POLLIN)
        while (wait_ns := until_ns - time.monotonic_ns()) > 0:
            for fd, _ in poll.poll(wait_ns / 1e6):
                with suppress(OSError):  # the probe was corrupt, or there is no route back
                    self._on_probe(ends[fd], *self._probe_sockets[ends[fd]].recvfrom(1))

    def _on_probe(self, end: tuple[str, int], kind: bytes, sender: tuple[str, int]) -> None:
        if kind == _PROBE:
            self._probe_sockets[end].sendto(_ANSWER, sender)
            return
        for connection, waiting in self._waiting.items():
            if connection[:2] == (end, sender):
                waiting.timer.start(time.monotonic_ns())
