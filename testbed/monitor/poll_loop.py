"""The main loop of a monitoring program: its timer, the stopped nodes, and its CPU time."""

import time
from collections.abc import Callable, Iterator
from random import Random

from testbed import journal
from testbed.runtime.program import Power, Program


class PollLoop:
    def __init__(
        self, program: Program, before_power_change: Callable[[], None] = lambda: None
    ) -> None:
        """`before_power_change` is called before a node stops or resumes, to read waiting input."""
        self.stopped: set[str] = set()
        """The nodes whose software is not running."""
        self._program, self._before_power_change = program, before_power_change
        self._used_ns = time.process_time_ns()

    def every(self, interval_ns: int, jitter: float, stream: Random) -> Iterator[None]:
        """Yield once an interval, until the control channel closes.

        The jitter keeps the polls from falling into step with a job.
        """
        due_ns = time.monotonic_ns()
        while self._wait_until(due_ns):
            yield
            gap_ns = interval_ns * stream.uniform(1 - jitter, 1 + jitter)
            due_ns = max(due_ns + int(gap_ns), time.monotonic_ns())

    def account(self, method: str) -> None:
        """Journal the CPU time since the previous call as the overhead of `method`."""
        before_ns, self._used_ns = self._used_ns, time.process_time_ns()
        spent = journal.Overhead(time.monotonic_ns(), method, self._used_ns - before_ns)
        self._program.journal.write(spent)

    def _wait_until(self, due_ns: int) -> bool:
        """Handle power changes until `due_ns`. Returns False if the control channel has closed."""
        control = self._program.control
        try:
            while control.poll(max(0, due_ns - time.monotonic_ns()) / 1e9):
                power: Power = control.recv()
                self._before_power_change()
                (self.stopped.discard if power.software else self.stopped.add)(power.node)
        except (EOFError, ConnectionError):
            return False
        return True
