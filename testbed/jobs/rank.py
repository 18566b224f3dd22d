"""One rank's life, the same on every engine: fill, run the collective, check, report, again.

A rank knows nothing of faults. Unless it is steered, whatever saves it happens beneath its sockets.
"""

import itertools
import os
import time
from pathlib import Path

from testbed import journal
from testbed.jobs.collectives import Engine, Payload
from testbed.jobs.settings import JobSettings, World
from testbed.jobs.spread import over_rails
from testbed.runtime.environment import SCRATCH


def reports_pipe(job: JobSettings) -> Path:
    """On which ranks report to their launcher."""
    return SCRATCH / f"{job.name}.steps"


def run_steps(world: World, rank: int, engine: Engine) -> None:
    """Until the launcher ends it."""
    job, reports = world.job, journal.Writer(os.open(reports_pipe(world.job), os.O_WRONLY))
    payload = Payload(job.collective, rank, world.ranks, job.size_bytes)
    collective = over_rails(world, rank, engine, reports.write)
    for step in itertools.count():
        start_ns = time.monotonic_ns()
        rows = payload.rows(step)
        filled_ns = time.monotonic_ns()
        result = collective(rows)
        times_ns = filled_ns - start_ns, time.monotonic_ns() - filled_ns
        ok = payload.is_result(result, step)
        reports.write(
            journal.Step(time.monotonic_ns(), job.name, rank, step, start_ns, ok, *times_ns)
        )
