"""The stretches of time in which something held."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator


class Spans:
    """Built in order of time. A span that is still open ends at infinity."""

    __slots__ = ("_ends", "_starts")

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._ends: list[float] = []

    def mark(self, t_ns: int, holds: bool) -> None:
        ends = self._ends
        if ends and ends[-1] == math.inf:
            if not holds:
                ends[-1] = t_ns
        elif holds:
            self._starts.append(t_ns)
            ends.append(math.inf)

    def overlapping(self, from_ns: float, to_ns: float) -> list[tuple[int, float]]:
        """The whole of each span that holds at some time in [from_ns, to_ns)."""
        starts, ends, found = self._starts, self._ends, []
        index = bisect_right(ends, from_ns)
        while index < len(starts) and starts[index] < to_ns:
            found.append((starts[index], ends[index]))
            index += 1
        return found

    def starting_from(self, from_ns: float) -> Iterator[tuple[int, float]]:
        for index in range(bisect_left(self._starts, from_ns), len(self._starts)):
            yield self._starts[index], self._ends[index]

    def total_ns(self, from_ns: float, to_ns: float) -> float:
        if not (spans := self.overlapping(from_ns, to_ns)):
            return 0
        return sum(min(end, to_ns) - max(start, from_ns) for start, end in spans)

    def first(self, from_ns: int, to_ns: float) -> int | None:
        """The earliest time in [from_ns, to_ns) at which it holds."""
        index = bisect_right(self._ends, from_ns)
        if index < len(self._starts) and self._starts[index] < to_ns:
            return max(self._starts[index], from_ns)
        return None

    def latest_end(self, t_ns: int) -> float:
        """The end of the last span that began by `t_ns`."""
        index = bisect_right(self._starts, t_ns)
        return self._ends[index - 1] if index else -math.inf

    def next_start(self, t_ns: float) -> float:
        index = bisect_right(self._starts, t_ns)
        return self._starts[index] if index < len(self._starts) else math.inf
