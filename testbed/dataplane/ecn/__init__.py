"""ECN marking by ecn.c, which needs neither RED nor CoDel in the kernel.

Only a port that is to mark at some time gets the programs, so the others pay nothing.
"""

import os
from pathlib import Path

from testbed.dataplane.cable import CableEnd, middle_index
from testbed.errors import MachineError
from testbed.fabric.graph import Port
from testbed.linux import attach, bpf
from testbed.linux.netlink import Netlink

MECHANISM = "tc-BPF, as frames leave the queue"

_COMPILED = Path(__file__).with_name("programs.json")
_WORDS = 4  # in a `struct queue`
_THRESHOLD, _MARKS = 0, 2


def unavailable() -> str | None:
    """Why this process cannot load the programs, or None if it can."""
    return bpf.load_error(lambda: EcnMarker(1).close())


def require() -> None:
    if reason := unavailable():
        raise MachineError(f"ECN marking cannot be applied here: {reason}; or leave ecn out")


class EcnMarker:
    def __init__(self, ports: int) -> None:
        self._queues = bpf.Array(ports, 4 * _WORDS)
        self._stamp = bpf.load_compiled(_COMPILED, "stamp", queues=self._queues.fd)
        self._mark = bpf.load_compiled(_COMPILED, "mark", queues=self._queues.fd)
        self._attached: set[Port] = set()

    def attach(self, port: Port, end: CableEnd, middle: Netlink) -> bool:
        """Attach the programs for a port, unless it has them. Returns whether it attached them."""
        if is_new := port not in self._attached:
            attach.before_queue(end.netlink, end.ifindex, self._stamp)
            attach.on_cable_entry(middle, middle_index(port.id), self._mark)
            self._attached.add(port)
        return is_new

    def set(self, port: Port, threshold_bytes: int | None) -> None:
        """Set a port's threshold, or with None stop marking. It takes effect at once."""
        self._queues.words[_WORDS * port.id + _THRESHOLD] = threshold_bytes or 0

    def marks(self, port: Port) -> int:
        """How many of the port's frames have been marked."""
        return self._queues.words[_WORDS * port.id + _MARKS]

    def close(self) -> None:
        for fd in (self._stamp, self._mark, self._queues.fd):
            os.close(fd)
