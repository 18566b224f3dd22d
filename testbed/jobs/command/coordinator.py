"""The program that runs a user's own job: it journals the steps printed, and ends a hung job."""

import multiprocessing
import os
import select
import sys
import time
from collections import Counter
from typing import Literal, assert_never

from testbed import journal
from testbed.jobs.command import launch
from testbed.jobs.command.output import Output
from testbed.jobs.lifecycle import record, run_as_launcher
from testbed.jobs.settings import JobSettings, UserCommand
from testbed.jobs.watchdog import HUNG, HUNG_UNHARMED, Watchdog
from testbed.runtime.program import Program
from testbed.spec.engines import LAUNCHERS

_FIRST_STEPS = 3  # by which every rank that prints steps has printed one
_FIRST_STEPS_WITHIN_NS = 100 * 10**9


class Launcher:
    def __init__(self, program: Program, job: JobSettings, theirs: UserCommand) -> None:
        self._program, self._job, self._theirs = program, job, theirs
        self._terminals = [os.openpty() for _ in job.hosts]
        self._outputs = [Output(theirs.step_pattern) for _ in job.hosts]
        self._counts: Counter[int] = Counter()
        self._since_ns: dict[int, int] = {}
        self._watchdog: Watchdog | None = None
        self._reporters: set[int] = set()
        self._ready = False

    def run(self) -> None:
        fork, ranks = multiprocessing.get_context("fork"), self._ranks_to_start()
        given = self._program, self._theirs, [theirs for _, theirs in self._terminals]
        children = [fork.Process(target=launch.become, args=(*given, rank)) for rank in ranks]
        for child in children:
            child.start()
        exits = {os.pidfd_open(child.pid or 0): child for child in children}
        terminals = {ours: rank for rank, (ours, _) in enumerate(self._terminals)}
        control, first_due_ns = self._program.control.fileno(), time.monotonic_ns()
        while exits:
            due_ns = self._watchdog and self._watchdog.fires_ns
            wait_ns = (due_ns or first_due_ns + _FIRST_STEPS_WITHIN_NS) - time.monotonic_ns()
            readable = select.select([control, *terminals, *exits], [], [], max(0, wait_ns) / 1e9)[
                0
            ]
            if control in readable:
                return record(self._program, "end")
            if wait_ns <= 0:
                return self._stop("died", HUNG, self._why_not_ready())
            for fd in terminals.keys() & readable:
                self._read(terminals[fd], os.read(fd, 1 << 16))
            for fd in () if terminals.keys() & readable else exits.keys() & readable:
                (child := exits.pop(fd)).join()
                if child.exitcode:
                    said = self._said(ranks[children.index(child)])
                    reason = f"the program ended with status {child.exitcode}{said}"
                    return self._stop("died", reason, reason, "exited")
        finished = f"the program ended before it had printed enough steps{self._said(None)}"
        return self._stop("end", "the program had finished", finished)

    def _ranks_to_start(self) -> list[int | None]:
        """The rank of each child process. None stands for `mpirun`, which starts them all."""
        match started_by := LAUNCHERS[self._job.engine].started_by:
            case "exec":
                return list(range(len(self._job.hosts)))
            case "mpirun":
                return [None]
            case _:
                assert_never(started_by)

    def _read(self, rank: int, data: bytes) -> None:
        t_ns = time.monotonic_ns()
        for ok in self._outputs[rank].feed(data):
            step, start_ns = self._counts[rank], self._since_ns.get(rank, t_ns)
            self._counts[rank], self._since_ns[rank] = step + 1, t_ns
            if self._watchdog is None and step + 1 == _FIRST_STEPS:
                self._reporters = set(self._counts)
                self._watchdog = Watchdog(len(self._reporters), self._job.stall_limit_ns)
                self._watchdog.expect(t_ns)
                begun = journal.Job(t_ns, self._job.name, "start", ranks=len(self._reporters))
                self._program.journal.write(begun)
            elif self._watchdog and rank in self._reporters and step >= _FIRST_STEPS:
                self._program.journal.write(
                    event := journal.Step(t_ns, self._job.name, rank, step, start_ns, ok)
                )
                self._watchdog.on_step(event)
                if self._watchdog.steps and not self._ready:
                    self._ready = True
                    self._program.ready(engine=f"a command, as under {self._job.engine}")

    def _why_not_ready(self) -> str:
        if self._watchdog:
            return HUNG_UNHARMED + self._said(None)
        wanted = f"{_FIRST_STEPS} lines that match step_pattern"
        return f"no rank printed {wanted} in {_FIRST_STEPS_WITHIN_NS // 10**9} s{self._said(None)}"

    def _said(self, rank: int | None) -> str:
        """By default, the first rank that has said anything."""
        for number, output in enumerate(self._outputs):
            if rank in (None, number) and output.last_words:
                return f"; rank {number} said: {output.last_words}"
        return ""

    def _stop(
        self,
        state: Literal["died", "end"],
        reason: str,
        if_unready: str,
        ending: journal.Ending | None = None,
    ) -> None:
        if not self._ready:
            sys.exit(if_unready)
        record(self._program, state, reason, ending)


if __name__ == "__main__":
    run_as_launcher(lambda it: Launcher(it, it.settings, it.settings.command).run())
