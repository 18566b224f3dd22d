"""When each node's timer is next due, kept so that no pass of the daemon has to ask every node."""

import heapq


class Timers:
    """Nodes are named. A timer that has been put off still comes up at its earlier time."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, str]] = []
        self._due_ns: dict[str, int] = {}

    def set(self, node: str, due_ns: int) -> None:
        if due_ns < self._due_ns.get(node, due_ns + 1):
            self._due_ns[node] = due_ns
            heapq.heappush(self._heap, (due_ns, node))

    def next_ns(self, latest_ns: int) -> int:
        """When to call `take_due`, but no later than `latest_ns`."""
        return min(self._heap[0][0], latest_ns) if self._heap else latest_ns

    def take_due(self, now_ns: int) -> list[str]:
        """The nodes whose time has come, earliest first. Each must be set again."""
        due = []
        while self._heap and self._heap[0][0] <= now_ns:
            due_ns, node = heapq.heappop(self._heap)
            if self._due_ns.get(node) == due_ns:
                del self._due_ns[node]
                due.append(node)
        return due
