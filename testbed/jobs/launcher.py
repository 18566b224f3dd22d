"""The program that runs one job: it starts the ranks, journals their steps, and ends a hung job."""

import multiprocessing
import os
import select
import sys
import time
from collections.abc import Callable

from testbed import journal
from testbed.jobs import engines
from testbed.jobs.launching import record, run_as_launcher
from testbed.jobs.rank import reports_pipe
from testbed.jobs.settings import JobSettings, World
from testbed.jobs.watchdog import HUNG, HUNG_UNHARMED, Watchdog
from testbed.linux.priority import JOB_NICENESS
from testbed.runtime.program import Program


class Launcher:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._job: JobSettings = program.settings
        self._world = World(self._job, program.site.fabric)
        os.mkfifo(reports_pipe(self._job))
        self._reports = os.open(reports_pipe(self._job), os.O_RDWR)
        self._watchdog = Watchdog(self._world.ranks, self._job.stall_limit_ns)

    def run(self) -> None:
        ranks = engines.prepare(self._world, self._program.site)
        record(self._program, "start")
        fork = multiprocessing.get_context("fork")
        children = [fork.Process(target=self._as_rank, args=(main,)) for main in ranks.mains]
        for child in children:
            child.start()
        self._watch([os.pidfd_open(child.pid or 0) for child in children], ranks.version)

    def _as_rank(self, main: Callable[[], None]) -> None:
        self._program.control.close()
        os.nice(JOB_NICENESS)
        main()

    def _watch(self, exits: list[int], version: str) -> None:
        watchdog, control, ready = self._watchdog, self._program.control.fileno(), False
        while True:
            due_ns = watchdog.fires_ns
            wait_s = due_ns and max(0, due_ns - time.monotonic_ns()) / 1e9
            readable = select.select([self._reports, control, *exits], [], [], wait_s)[0]
            if control in readable:
                return record(self._program, "end")
            if any(fd in readable for fd in exits):
                sys.exit(1)  # no fault ends a rank, so it has crashed, and its words are the last
            if not readable or not self._take_reports():
                if not ready:
                    sys.exit(HUNG_UNHARMED)
                return record(self._program, "died", HUNG)
            if not ready and (ready := watchdog.settled):
                self._program.ready(engine=version)

    def _take_reports(self) -> bool:
        """False if a step ended after the deadline: the job was dead by then."""
        # Writes are atomic and this is a pipe's whole capacity, so it holds whole lines.
        for event in journal.parse(os.read(self._reports, 1 << 20).splitlines()):
            if self._watchdog.expired(event.t_ns):
                return False
            self._program.journal.write(event)
            if isinstance(event, journal.Step):
                self._watchdog.on_step(event)
        return True


if __name__ == "__main__":
    run_as_launcher(lambda it: Launcher(it).run())
