"""A rank's loop, the same on every engine: fill a buffer, run the collective, check it, report.

A rank knows nothing of faults. Unless it is steered, only the network can route it around one.
"""

import itertools
import os
import time
from pathlib import Path

from testbed import journal
from testbed.jobs.buffers import Payload
from testbed.jobs.engines import Communicator
from testbed.jobs.settings import JobSettings, World
from testbed.jobs.striping import stripe_over_rails
from testbed.runtime.environment import SCRATCH
from testbed.spec.collectives import COLLECTIVES


def reports_pipe(job: JobSettings) -> Path:
    """The named pipe on which ranks send journal events to their coordinator."""
    return SCRATCH / f"{job.name}.steps"


def run_steps(world: World, rank: int, communicator: Communicator) -> None:
    """Run steps until the coordinator kills this process."""
    job, reports = world.job, journal.Writer(os.open(reports_pipe(world.job), os.O_WRONLY))
    payload = Payload(COLLECTIVES[job.collective], rank, world.ranks, job.size_bytes)
    collective = stripe_over_rails(world, rank, communicator, reports.write)
    for step in itertools.count():
        start_ns = time.monotonic_ns()
        rows = payload.rows(step)
        if job.compute_ns:
            time.sleep(max(0, start_ns + job.compute_ns - time.monotonic_ns()) / 1e9)
        filled_ns = time.monotonic_ns()
        result = collective(rows)
        times_ns = filled_ns - start_ns, time.monotonic_ns() - filled_ns
        ok = payload.is_correct(result, step)
        reports.write(
            journal.Step(time.monotonic_ns(), job.name, rank, step, start_ns, ok, *times_ns)
        )
