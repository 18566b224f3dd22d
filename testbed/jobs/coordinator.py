"""The coordinator of a collective job: starts the ranks, journals their steps, ends a hung job."""

import importlib
import multiprocessing
import os
import select
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, assert_never, cast

from testbed import journal
from testbed.jobs import mpirun
from testbed.jobs.engines import Communicator, ForkedEngine, OffloadEngine
from testbed.jobs.lifecycle import record_state, run_coordinator
from testbed.jobs.rank import reports_pipe, run_steps
from testbed.jobs.settings import JobSettings, World
from testbed.jobs.tcp_budget import TcpBudget
from testbed.jobs.watchdog import Death, Watchdog, hung, retry_exceeded
from testbed.linux.priority import JOB_NICENESS
from testbed.runtime.program import Program
from testbed.runtime.site import Site
from testbed.spec.engines import ENGINES


class _Ranks(NamedTuple):
    version: str
    """The engine's version, for the manifest."""
    mains: list[Callable[[], None]]
    """The main function of each child process. None of them returns."""


def _prepare_ranks(world: World, site: Site) -> _Ranks:
    engine = ENGINES[world.job.engine]
    match engine.started_by:
        case "mpirun":
            start = partial(mpirun.start_engine, engine.module, world, site)
            return _Ranks(mpirun.version(), [start])
        case "fork":
            # Imported once, before the ranks fork, because torch takes seconds to import.
            module = cast(ForkedEngine, importlib.import_module(engine.module))
            return _Ranks(
                module.version(), _rank_mains(partial(module.connect, world), world, site)
            )
        case "offload":
            offload = cast(OffloadEngine, importlib.import_module(engine.module))
            hardware = offload.hardware(world, site)
            mains = _rank_mains(hardware.connect, world, site)
            return _Ranks(offload.version(), hardware.mains + mains)
        case _:
            assert_never(engine.started_by)


def _rank_mains(
    connect: Callable[[int], Communicator], world: World, site: Site
) -> list[Callable[[], None]]:
    def run_rank(rank: int) -> None:
        site.namespaces[world.job.hosts[rank]].enter()
        run_steps(world, rank, connect(rank))

    return [partial(run_rank, rank) for rank in range(world.ranks)]


class Coordinator:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._job: JobSettings = program.settings
        self._world = World(self._job, program.site.fabric)
        os.mkfifo(reports_pipe(self._job))
        self._reports = os.open(reports_pipe(self._job), os.O_RDWR)
        self._watchdog = Watchdog(self._world.ranks, self._job.step_limit_ns)
        self._budget = TcpBudget(program.site, self._job)

    def run(self) -> None:
        ranks = _prepare_ranks(self._world, self._program.site)
        record_state(self._program, "start")
        fork = multiprocessing.get_context("fork")
        children = [fork.Process(target=self._rank_main, args=(main,)) for main in ranks.mains]
        for child in children:
            child.start()
        self._budget.watch(self._job.hosts)
        self._watch([os.pidfd_open(child.pid or 0) for child in children], ranks.version)

    def _rank_main(self, main: Callable[[], None]) -> None:
        self._program.control.close()
        os.nice(JOB_NICENESS)
        main()

    def _watch(self, exits: list[int], version: str) -> None:
        watchdog, control, ready = self._watchdog, self._program.control.fileno(), False
        while True:
            due_ns = watchdog.wait_until_ns
            wait_s = due_ns and max(0, due_ns - time.monotonic_ns()) / 1e9
            watched = [self._reports, control, self._budget.fileno(), *exits]
            readable = select.select(watched, [], [], wait_s)[0]
            if control in readable:
                return record_state(self._program, "end")
            if any(fd in readable for fd in exits):
                sys.exit(1)  # no fault ends a rank, so it has crashed and printed why
            if self._reports in readable:
                death = self._read_reports()
            else:
                death = self._budget.death if readable else hung(self._job)
            if death:
                if not ready:
                    sys.exit(death.before_faults)
                return record_state(self._program, "died", *death)
            if not ready and (ready := watchdog.is_under_way):
                self._program.ready(engine=version)

    def _read_reports(self) -> Death | None:
        """Journal the waiting reports, up to any that shows the job to be dead."""
        # Writes are atomic and this is a pipe's whole capacity, so it holds whole lines.
        for event in journal.parse(os.read(self._reports, 1 << 20).splitlines()):
            if self._watchdog.expired(event.t_ns):
                return hung(self._job)
            self._program.journal.write(event)
            if isinstance(event, journal.Step):
                self._watchdog.on_step(event)
            elif isinstance(event, journal.Retry) and event.exceeded and event.moved_to is None:
                return retry_exceeded(event.host, event.peer, event.rail)
        return None


if __name__ == "__main__":
    run_coordinator(lambda program: Coordinator(program).run())
