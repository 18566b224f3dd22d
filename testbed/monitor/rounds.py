"""What the monitoring programs share: when to work, which nodes are stopped, and what it costs."""

import time
from collections.abc import Callable, Iterator
from random import Random as Stream

from testbed import journal
from testbed.runtime.program import Power, Program


class Rounds:
    def __init__(self, program: Program, catch_up: Callable[[], None] = lambda: None) -> None:
        """`catch_up` is called before a node stops or resumes: what is waiting came earlier."""
        self.stopped: set[str] = set()
        """The nodes whose software is not running."""
        self._program, self._catch_up = program, catch_up
        self._used_ns = time.process_time_ns()

    def every(self, interval_ns: int, jitter: float, stream: Stream) -> Iterator[None]:
        """Until the control channel closes. Without jitter, they could keep time with a job."""
        due_ns = time.monotonic_ns()
        while self._wait_until(due_ns):
            yield
            gap_ns = interval_ns * stream.uniform(1 - jitter, 1 + jitter)
            due_ns = max(due_ns + int(gap_ns), time.monotonic_ns())

    def account(self, method: str) -> None:
        """Put the CPU time since the last call down to `method`."""
        before_ns, self._used_ns = self._used_ns, time.process_time_ns()
        spent = journal.Overhead(time.monotonic_ns(), method, self._used_ns - before_ns)
        self._program.journal.write(spent)

    def _wait_until(self, due_ns: int) -> bool:
        control = self._program.control
        try:
            while control.poll(max(0, due_ns - time.monotonic_ns()) / 1e9):
                power: Power = control.recv()
                self._catch_up()
                (self.stopped.discard if power.software else self.stopped.add)(power.node)
        except (EOFError, ConnectionError):
            return False
        return True
