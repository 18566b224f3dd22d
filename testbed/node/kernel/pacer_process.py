"""Runs the pacer in a process of its own, apart from the node daemon.

A kernel detector must not wait for its node's software: a timeout would then expire whenever the
agents were busy rerouting. Carrier commands go through this process too, so that they cannot race a
round.
"""

import mmap
import os
import select
import socket
import time
from functools import partial

from testbed.detect.machine import InKernel
from testbed.errors import MachineError
from testbed.linux import priority, processes
from testbed.node.kernel.pacer import Pacer
from testbed.node.kernel.runtime import KernelRuntime
from testbed.node.runtime import Usage

_SPIN_NS = 200_000  # busy-wait for an extra round this near, since a wake-up takes half as long


class PacerProcess:
    def __init__(self, has_delays: bool) -> None:
        """Create this early, since `select` needs low descriptor numbers."""
        self._parent_socket, self._child_socket = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._pid: int | None = None
        self._has_delays, self._ends = has_delays, 0
        self._rounds = memoryview(mmap.mmap(-1, 16)).cast("q")
        """The rounds run and the rounds due, in memory that the pacer's process shares."""

    def start(self, detector: InKernel, runtimes: list[KernelRuntime]) -> None:
        """Fork the pacer's process, and send the runtimes' commands through it from now on."""
        if pid := os.fork():
            self._pid, self._ends = pid, sum(runtime.ends for runtime in runtimes)
            self._child_socket.close()
            for index, runtime in enumerate(runtimes):
                runtime.command = partial(self._forward, index)
            return
        status = 1
        try:
            self._parent_socket.close()
            with priority.real_time(priority.PACER):
                self._run(Pacer(detector, runtimes), runtimes)
            status = 0
        finally:
            os._exit(status)

    def usage(self) -> Usage:
        """The pacer's CPU time and pace. A round counts as one periodic frame from each end."""
        cpu_ns = processes.cpu_ns(self._pid) if self._pid else 0
        return Usage(0, 0, cpu_ns, *(self._ends * rounds for rounds in self._rounds))

    def stop(self) -> None:
        self._parent_socket.close()
        if self._pid and os.waitpid(self._pid, 0)[1]:
            raise MachineError("the kernel runtime's pacer failed")

    def _forward(self, index: int, frames: list[bytes]) -> None:
        for frame in frames:
            self._parent_socket.send(index.to_bytes(4) + frame)

    def _run(self, pacer: Pacer, runtimes: list[KernelRuntime]) -> None:
        """Run rounds and forward commands until the parent closes its socket."""
        while True:
            if self._has_delays:
                priority.wait_for_relay()
            pacer.on_timer(time.monotonic_ns())
            self._rounds[0], self._rounds[1] = pacer.pace.sent, int(pacer.pace.due)
            wait_ns = pacer.due_ns - time.monotonic_ns()
            wait_s = 0 if pacer.hurrying and wait_ns < _SPIN_NS else max(0, wait_ns) / 1e9
            if select.select([self._child_socket], [], [], wait_s)[0]:
                if not (message := self._child_socket.recv(256)):
                    return
                runtimes[int.from_bytes(message[:4])].send([message[4:]])
