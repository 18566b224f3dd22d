"""The three engines: whether this machine can run each, and how its ranks are started."""

import importlib
import importlib.util
import shutil
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from testbed.jobs import mpirun
from testbed.jobs.rank import run_steps
from testbed.jobs.settings import World
from testbed.runtime.site import Site


class Ranks(NamedTuple):
    version: str
    mains: list[Callable[[], None]]
    """Each is to run in a process of its own, and does not return."""


def missing(engine: str) -> str | None:
    """How to get what `engine` lacks on this machine, or None if it can run."""
    module = {"gloo": "torch", "mpi": "mpi4py"}.get(engine)
    if module and importlib.util.find_spec(module) is None:
        return (
            f"{module} is not installed: `make extras`, or `pip install '.[{engine}]'` in a clone"
        )
    if engine in ("mpi", "mpirun") and not (
        shutil.which("mpirun") and "Open MPI" in mpirun.version()
    ):
        return "Open MPI's mpirun is not on the PATH: `apt-get install openmpi-bin`"
    if engine in ("mpi", "mpirun") and not shutil.which("nsenter"):
        return "nsenter is not on the PATH: `apt-get install util-linux`"
    return None


def prepare(world: World, site: Site) -> Ranks:
    if world.job.engine == "mpi":
        return Ranks(mpirun.version(), [partial(mpirun.start_engine, world, site)])
    # Imported once, before the ranks fork: torch takes seconds.
    engine = importlib.import_module(f"testbed.jobs.{world.job.engine}")

    def main(rank: int, host: str) -> None:
        site.namespaces[host].enter()
        run_steps(world, rank, engine.connect(world, rank))

    hosts = enumerate(world.job.hosts)
    return Ranks(engine.version(), [partial(main, rank, host) for rank, host in hosts])
