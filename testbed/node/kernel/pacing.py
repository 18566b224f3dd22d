"""The process that runs the pacer, apart from the agents.

A kernel detector must not wait for its node's software: a timeout would then expire whenever the
agents were busy rerouting. Carrier commands come this way too, so that they cannot race a round.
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

_SPIN_NS = 200_000  # an extra round this near is awaited awake, since waking takes half as long


class Pacing:
    def __init__(self, over_delays: bool) -> None:
        """Make it early, since `select` needs its descriptors to be low."""
        self._ours, self._theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._pid: int | None = None
        self._over_delays, self._ends = over_delays, 0
        self._rounds = memoryview(mmap.mmap(-1, 16)).cast("q")
        """The rounds run and the rounds due, in memory that the pacer's process shares."""

    def start(self, detector: InKernel, runtimes: list[KernelRuntime]) -> None:
        if pid := os.fork():
            self._pid, self._ends = pid, sum(runtime.ends for runtime in runtimes)
            self._theirs.close()
            for index, runtime in enumerate(runtimes):
                runtime.command = partial(self._forward, index)
            return
        status = 1
        try:
            self._ours.close()
            with priority.real_time(priority.PACER):
                self._run(Pacer(detector, runtimes), runtimes)
            status = 0
        finally:
            os._exit(status)

    def usage(self) -> Usage:
        """A round stands for one periodic frame from each end. The ports count the real frames."""
        cpu_ns = processes.cpu_ns(self._pid) if self._pid else 0
        return Usage(0, 0, cpu_ns, *(self._ends * rounds for rounds in self._rounds))

    def stop(self) -> None:
        self._ours.close()
        if self._pid and os.waitpid(self._pid, 0)[1]:
            raise MachineError("the kernel runtime's pacer failed")

    def _forward(self, index: int, frames: list[bytes]) -> None:
        for frame in frames:
            self._ours.send(index.to_bytes(4) + frame)

    def _run(self, pacer: Pacer, runtimes: list[KernelRuntime]) -> None:
        """Until the agents' end closes."""
        while True:
            if self._over_delays:
                priority.wait_for_relay()
            pacer.on_timer(time.monotonic_ns())
            self._rounds[0], self._rounds[1] = pacer.pace.sent, int(pacer.pace.due)
            wait_ns = pacer.due_ns - time.monotonic_ns()
            wait_s = 0 if pacer.hurrying and wait_ns < _SPIN_NS else max(0, wait_ns) / 1e9
            if select.select([self._theirs], [], [], wait_s)[0]:
                if not (message := self._theirs.recv(256)):
                    return
                runtimes[int.from_bytes(message[:4])].send([message[4:]])
