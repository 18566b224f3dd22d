"""Runs trials in the simulator: in this process, on all this machine's cores, or on Dask."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from testbed import __version__
from testbed.campaign import line_rate, machine
from testbed.campaign.executor import Recorder
from testbed.campaign.plan import Plan, Trial
from testbed.campaign.series import Block, PlannedTrial
from testbed.campaign.sim_trial import run_simulated
from testbed.campaign.trial_result import SIMULATOR, TrialResult, failure
from testbed.errors import MachineError
from testbed.report.digest import Entry

_WORTH_A_POOL_S = 4.0  # each of its processes takes a second or two to start
_IDLE_WORKER_S = 10  # after which a worker ends, so that none outlives a run that was killed
_TASKS_A_WORKER = 2

_Outcome = tuple[TrialResult, Entry]


class Simulation:
    """The `Executor` of `--backend sim`. A trial's result does not depend on where it runs."""

    def __init__(self, dask_client: Any = None) -> None:
        self._client = dask_client

    def require(self, plans: Sequence[Plan]) -> None:
        self._description = machine.describe_with_detectors(plans)

    def run(self, blocks: Sequence[Block], recorder: Recorder) -> None:
        recorder.on_machine(SIMULATOR, self._description)
        missing = [it for block in blocks for it in block if it.trial.name not in recorder.finished]
        with self._pool(missing) as (pool, workers):
            if pool:
                _run_on(pool, workers, missing, recorder)
            for planned in () if pool else missing:
                recorder.begin(planned)
                recorder.finish(planned, *_run(*planned, __version__))

    @contextmanager
    def _pool(self, trials: list[PlannedTrial]) -> Iterator[tuple[Executor | None, int]]:
        if self._client:
            if not (threads := sum(self._client.nthreads().values())):
                raise MachineError("the Dask scheduler has no workers")
            yield self._client.get_executor(pure=False), threads
            return
        if sum(planned.plan.trial_s for planned in trials[1:]) < _WORTH_A_POOL_S:
            yield None, 1
            return
        import loky  # unlike multiprocessing, it never runs the caller's script again

        workers = min(loky.cpu_count(), len(trials))
        pool = loky.ProcessPoolExecutor(workers, timeout=_IDLE_WORKER_S) if workers > 1 else None
        try:
            yield pool, workers
        finally:
            if pool:
                pool.shutdown(kill_workers=True)


def _run_on(pool: Executor, workers: int, trials: list[PlannedTrial], recorder: Recorder) -> None:
    waiting = iter(trials)
    running: dict[Future[_Outcome], PlannedTrial] = {}
    while True:
        for planned in islice(waiting, _TASKS_A_WORKER * workers - len(running)):
            recorder.begin(planned)
            task = partial(_run, replace(planned.plan, trials=()), planned.trial, __version__)
            running[pool.submit(task)] = planned
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            if error := future.exception():
                raise MachineError(f"a worker failed: {error}")
            recorder.finish(running.pop(future), *future.result())


def _run(plan: Plan, trial: Trial, version: str) -> _Outcome:
    if version != __version__:
        raise MachineError(f"it has flap-testbed {__version__}, and not {version}")
    try:
        result = line_rate.add_to(run_simulated(plan, trial), plan, trial)
    except Exception as error:  # a plugin's, perhaps; the other trials may yet be sound
        result = failure(plan, trial, f"{type(error).__name__}: {error}")
    return result, Entry.of(result.events)
