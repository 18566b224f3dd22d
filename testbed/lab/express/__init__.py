"""A short cut through the middle for control frames, which fast detectors send so many of.

It saves CPU and changes nothing else: it is open only while a cable is in perfect order. Without
BPF it is never open, and control frames take the join like any others.
"""

from pathlib import Path

from testbed.detect.wire import ETHERTYPE
from testbed.lab.kernel import attach, bpf
from testbed.lab.kernel.netlink import Netlink

_COMPILED = Path(__file__).with_name("programs.json")
_KEYS = 1 << 16


class Express:
    def __init__(self, middle: Netlink) -> None:
        self._middle = middle
        self.available = bpf.refusal(self._load) is None

    def attach(self, ends: list[int]) -> None:
        if self.available:
            attach.ahead_of_others(self._middle, ends, self._program, ETHERTYPE)

    def lead(self, end: int, to_end: int | None) -> None:
        """None closes it. It takes effect at once, since the map is the kernel's own memory."""
        if self.available:
            self._exits.words[2 * (end % _KEYS)] = to_end or 0

    def _load(self) -> None:
        self._exits = bpf.Array(_KEYS, 8)  # the kernel would round 4 bytes up to that
        self._program = bpf.load_compiled(_COMPILED, "express", exits=self._exits.fd)
