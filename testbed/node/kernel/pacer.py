"""The timers behind the kernel runtime's rounds. However late one fires, it yields one round.

Nodes that share a clock share a timer. The pacer reaches no verdicts, and what it does for a node
depends on that node's own state alone.
"""

import heapq
import time
from collections import defaultdict

from testbed.detect.machine import InKernel
from testbed.node.clock import NodeClock
from testbed.node.kernel.runtime import KernelRuntime
from testbed.node.pace import PaceCounter

# Followers count a round before their leaders send its token, so no healthy end is left waiting.
_SIDES = (1, 0)

_Sends = list[tuple[KernelRuntime, bytes]]


class _Timer:
    def __init__(self, clock: NodeClock, runtimes: list[KernelRuntime]) -> None:
        self.clock, self.runtimes = clock, runtimes
        self.round_due_ns = 0
        self.round: list[_Sends] = [
            [(it, frame) for it in runtimes for frame in it.rounds[side]] for side in _SIDES
        ]
        self.waiting: list[KernelRuntime] = []
        """The nodes that have an end which is waiting for its peer."""

    def extra_round(self) -> list[_Sends]:
        return [
            [(it, frame) for it in self.waiting for frame in it.extra_rounds[side]]
            for side in _SIDES
        ]


class Pacer:
    def __init__(self, detector: InKernel, runtimes: list[KernelRuntime]) -> None:
        self.pace = PaceCounter(detector.interval_ns)
        """Counts the first timer's regular rounds, and not its extra ones."""
        self._interval_ns, self._retry_ns = detector.interval_ns, detector.retry_ns
        by_clock = defaultdict(list)
        for runtime in runtimes:
            by_clock[runtime.clock].append(runtime)
        self._timers = [_Timer(clock, sharing) for clock, sharing in by_clock.items()]
        self._agenda = [(0, number) for number in range(len(self._timers))]
        """A heap of when each timer is due."""

    @property
    def due_ns(self) -> int:
        return self._agenda[0][0]

    @property
    def hurrying(self) -> bool:
        """Whether the next timer is for an end that is waiting for its peer."""
        return bool(self._timers[self._agenda[0][1]].waiting)

    def on_timer(self, now_ns: int) -> None:
        numbers = []
        while self._agenda and self._agenda[0][0] <= now_ns:
            numbers.append(heapq.heappop(self._agenda)[1])
        timers = [self._timers[number] for number in numbers]
        in_round = [timer for timer in timers if now_ns >= timer.round_due_ns]
        for same_side in zip(*[self._start(timer, now_ns) for timer in timers], strict=True):
            for sends in same_side:
                for runtime, frame in sends:
                    runtime.send_frame(frame)
                    runtime.sent_ns = time.monotonic_ns()
        for timer in in_round:
            timer.waiting = [it for it in timer.waiting if any(it.unfinished)]
            for runtime in timer.waiting:
                runtime.resume()
        for number, timer in zip(numbers, timers, strict=True):
            heapq.heappush(self._agenda, (self._next_ns(timer), number))

    def _start(self, timer: _Timer, now_ns: int) -> list[_Sends]:
        """What to send for each side, for a regular round if one is due."""
        if now_ns < timer.round_due_ns:
            return timer.extra_round()
        next_ns = timer.clock.next_tick_ns(now_ns, self._interval_ns)
        if timer is self._timers[0]:
            self.pace.on_timer(timer.round_due_ns, now_ns, next_ns)
        timer.round_due_ns, timer.waiting = next_ns, timer.runtimes
        return timer.round

    def _next_ns(self, timer: _Timer) -> int:
        """While an end waits, the next round of either sort allows for its frame's round trip."""
        timer.waiting = [it for it in timer.waiting if self._retry_ns and it.waiting]
        if self._retry_ns and timer.waiting:
            return max(it.sent_ns for it in timer.waiting) + self._retry_ns
        return timer.round_due_ns
