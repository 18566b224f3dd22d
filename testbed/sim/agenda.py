"""Virtual time: what is still to happen, in order."""

import heapq
from collections.abc import Callable
from itertools import count

from testbed.errors import MachineError

NEVER_NS = 1 << 63


class Agenda:
    def __init__(self, now_ns: int) -> None:
        self.now_ns = now_ns
        self._heap: list[tuple[int, int, int, Callable[[], None]]] = []
        self._order = count()

    def clock(self) -> int:
        return self.now_ns

    def at(self, t_ns: int, action: Callable[[], None], rank: int = 0) -> None:
        """Actions at one instant go by `rank`, and then in the order in which they were added."""
        heapq.heappush(self._heap, (max(t_ns, self.now_ns), rank, next(self._order), action))

    def after(self, wait_ns: int, action: Callable[[], None]) -> None:
        self.at(self.now_ns + wait_ns, action)

    def run_until(self, end_ns: int) -> None:
        heap = self._heap
        while heap and heap[0][0] <= end_ns:
            self.now_ns, _, _, action = heapq.heappop(heap)
            action()
        self.now_ns = end_ns


class Budget:
    """Ends a trial whose work cannot be skipped, and has grown past a limit."""

    def __init__(self, limit: int, complaint: str) -> None:
        self._left, self._complaint = limit, complaint

    def spend(self) -> None:
        self._left -= 1
        if self._left < 0:
            raise MachineError(self._complaint)
