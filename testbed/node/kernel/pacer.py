"""The timer behind the kernel runtime's rounds. However late it fires, it yields one round.

One pacer serves all nodes, so that they pause together. It reaches no verdicts, and what it does
for a node depends on that node's own state alone.
"""

import time

from testbed.detect.machine import InKernel
from testbed.node.kernel.runtime import KernelRuntime
from testbed.node.pace import PaceCounter

# Followers count a round before their leaders send its token, so no healthy end is left waiting.
_SIDES = (1, 0)


class Pacer:
    def __init__(self, detector: InKernel, runtimes: list[KernelRuntime]) -> None:
        self.due_ns = 0
        self.pace = PaceCounter(detector.interval_ns)
        """Counts the regular rounds, and not the extra ones."""
        self._detector, self._runtimes = detector, runtimes
        self._round = [(r, r.rounds[side]) for side in _SIDES for r in runtimes if r.rounds[side]]
        self._round_due_ns = 0
        self._waiting: list[KernelRuntime] = []

    @property
    def hurrying(self) -> bool:
        """Whether some end is waiting for its peer, and so gets extra rounds."""
        return self._detector.retry_ns is not None and bool(self._waiting)

    def on_timer(self, now_ns: int) -> None:
        if now_ns < self.due_ns:
            return
        interval_ns, retry_ns = self._detector.interval_ns, self._detector.retry_ns
        if now_ns >= self._round_due_ns:
            next_ns = (now_ns // interval_ns + 1) * interval_ns
            self.pace.on_timer(self._round_due_ns, now_ns, next_ns)
            self._round_due_ns = next_ns
            for runtime, frames in self._round:
                runtime.send(frames)
            self._waiting = self._runtimes
        else:
            for side in _SIDES:
                for runtime in self._waiting:
                    runtime.send(runtime.extra_rounds[side])
        self.due_ns = self._round_due_ns
        if retry_ns is not None:
            sent_ns = time.monotonic_ns()
            self._waiting = [runtime for runtime in self._waiting if runtime.waiting]
            if self._waiting:  # the next round of either sort waits for this one's round trip
                self.due_ns = sent_ns + retry_ns
