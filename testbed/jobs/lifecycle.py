"""How every job's coordinator starts, journals the job's state and exits."""

import time
from collections.abc import Callable
from typing import Literal, NoReturn

from testbed import journal
from testbed.linux import processes
from testbed.runtime.program import Program, leave


def run_coordinator(run: Callable[[Program], None]) -> NoReturn:
    """Join the lab and call `run`, then kill every process that it started, and exit."""
    processes.become_subreaper()
    try:
        run(Program.join())
    finally:
        processes.kill_descendants()
    leave()


def record_state(
    program: Program,
    state: Literal["start", "died", "end"],
    reason: str | None = None,
    ending: journal.Ending | None = None,
) -> None:
    """Journal that the job has started, died or ended."""
    name = program.settings.name
    program.journal.write(journal.Job(time.monotonic_ns(), name, state, reason, ending))
