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
    """Why this process cannot use it, or None if it can."""
    return bpf.refusal(lambda: EcnMarker(1).close())


def require() -> None:
    if lack := unavailable():
        raise MachineError(f"ECN marking cannot be applied here: {lack}; or leave ecn out")


class EcnMarker:
    def __init__(self, ports: int) -> None:
        self._queues = bpf.Array(ports, 4 * _WORDS)
        self._stamp = bpf.load_compiled(_COMPILED, "stamp", queues=self._queues.fd)
        self._mark = bpf.load_compiled(_COMPILED, "mark", queues=self._queues.fd)
        self._fitted: set[Port] = set()

    def fit(self, port: Port, jack: CableEnd, middle: Netlink) -> bool:
        """Give a port the programs. Returns whether it did not have them yet."""
        if is_new := port not in self._fitted:
            attach.before_queue(jack.netlink, jack.ifindex, self._stamp)
            attach.before_join(middle, middle_index(port.id), self._mark)
            self._fitted.add(port)
        return is_new

    def set(self, port: Port, threshold_bytes: int | None) -> None:
        """It takes effect at once, since the map is the kernel's own memory."""
        self._queues.words[_WORDS * port.id + _THRESHOLD] = threshold_bytes or 0

    def marks(self, port: Port) -> int:
        return self._queues.words[_WORDS * port.id + _MARKS]

    def close(self) -> None:
        for fd in (self._stamp, self._mark, self._queues.fd):
            os.close(fd)
