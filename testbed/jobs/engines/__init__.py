"""The engines, which run a job's collectives. Each is a module or a package here.

Each is declared in `testbed.spec.engines`, whose `started_by` says what the module must provide:

- `fork`: the functions of `ForkedEngine`. The job's coordinator imports the module once, and
  then forks a rank into each host.
- `offload`: those of `OffloadEngine`. As `fork`, and the coordinator also forks the processes that
  stand for the hosts' hardware.
- `mpirun`: a `__main__`, which is given the path of a pickled `World` and calls `run_steps`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from testbed.jobs.buffers import Buffer
from testbed.jobs.settings import World
from testbed.runtime.site import Site


@dataclass(eq=False)
class Transfer:
    """One collective on one rail."""

    result: Buffer
    done_ns: int | None = None
    """When it finished. Steering compares rails by this, so a steerable engine must set it."""


class Communicator(Protocol):
    """One rank's connections to the other ranks, on all the job's rails."""

    def start(self, rail: int, rows: Buffer) -> Transfer:
        """Queue the job's collective behind the rail's earlier ones. It may overwrite `rows`."""

    def wait(self, transfers: list[Transfer]) -> None:
        """Block until these transfers are done. Any others keep running meanwhile."""


class ForkedEngine(Protocol):
    """The module of an engine whose ranks are forked."""

    def version(self) -> str:
        """What the manifest records as the engine."""

    def connect(self, world: World, rank: int) -> Communicator:
        """Connect to the other ranks. It is called inside the namespaces of the rank's host."""


class Hardware(Protocol):
    """The hardware of all a job's hosts. It is made before any process is forked."""

    @property
    def mains(self) -> list[Callable[[], None]]:
        """The main function of each of its processes. They stay outside the hosts' namespaces."""

    def connect(self, rank: int) -> Communicator:
        """A rank's connection to its host's hardware."""


class OffloadEngine(Protocol):
    """The module of an engine whose ranks hand their collectives to modelled hardware."""

    def version(self) -> str:
        """What the manifest records as the engine."""

    def hardware(self, world: World, site: Site) -> Hardware: ...
