"""A node's own clock, which paces its detector."""

from random import Random
from typing import Self

_BILLION = 10**9
_UPTIMES_NS = 10**15, 2 * 10**15  # longer than any set-up, so that no reading is negative


class NodeClock:
    def __init__(self, offset_ns: int, gain_ppb: int) -> None:
        self._offset_ns, self._pace = offset_ns, _BILLION + gain_ppb

    @classmethod
    def drawn(cls, seed: int, node: str, most_ppb: int) -> Self:
        """One that starts anywhere, and gains or loses at a steady rate."""
        stream = Random(f"{seed}/clock/{node}")
        return cls(stream.randrange(*_UPTIMES_NS), stream.randint(-most_ppb, most_ppb))

    def reading(self, t_ns: int) -> int:
        return self._offset_ns + t_ns * self._pace // _BILLION

    def time_of(self, reading_ns: int) -> int:
        """The first instant at which it reads at least this."""
        return -((self._offset_ns - reading_ns) * _BILLION // self._pace)

    def next_tick_ns(self, t_ns: int, interval_ns: int) -> int:
        """The first instant after `t_ns` at which it reads a multiple of the interval."""
        return self.time_of((self.reading(t_ns) // interval_ns + 1) * interval_ns)


LAB_CLOCK = NodeClock(0, 0)
"""The one that all nodes of a live lab share, unless the campaign gives each its own."""
