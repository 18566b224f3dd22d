"""What the three programs that run jobs have in common."""

import time
from collections.abc import Callable
from typing import Literal, NoReturn

from testbed import journal
from testbed.linux import processes
from testbed.runtime.program import Program, leave


def run_as_launcher(run: Callable[[Program], None]) -> NoReturn:
    """No process that it starts outlives it."""
    processes.become_subreaper()
    try:
        run(Program.join())
    finally:
        processes.kill_descendants()
    leave()


def record(
    program: Program,
    state: Literal["start", "died", "end"],
    reason: str | None = None,
    ending: journal.Ending | None = None,
) -> None:
    name = program.settings.name
    program.journal.write(journal.Job(time.monotonic_ns(), name, state, reason, ending))
