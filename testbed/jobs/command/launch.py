"""Starts a user's program on a host, as torchrun or `mpirun` would.

Each rank writes to a terminal of its own, so that it holds no line back in a buffer. Under `mpirun`
too, which would otherwise send its output over the fabric, to meet the faults.
"""

import os
import sys

from testbed.errors import quote
from testbed.fabric.addresses import Addresses, dotted
from testbed.jobs import mpirun
from testbed.jobs.settings import UserCommand, World
from testbed.linux.priority import JOB_NICENESS
from testbed.runtime.environment import SCRATCH, restore_callers_path
from testbed.runtime.program import Program
from testbed.runtime.site import address_device

_MASTER_PORT = 29_500
_TO_ITS_TERMINAL = 'exec "$@" >"$0$OMPI_COMM_WORLD_RANK" 2>&1'


def become(program: Program, theirs: UserCommand, terminals: list[int], rank: int | None) -> None:
    """That rank, or else `mpirun`."""
    world = World(program.settings, program.site.fabric)
    program.control.close()
    os.nice(JOB_NICENESS)
    restore_callers_path()
    for fd in (1, 2):
        os.dup2(terminals[rank or 0], fd)
    try:
        os.chdir(theirs.folder or ".")
        if rank is None:
            prefix = f"{SCRATCH / world.job.name}.terminal"
            for number, terminal in enumerate(terminals):
                os.symlink(os.ttyname(terminal), f"{prefix}{number}")  # noqa: PTH211
            os.environ.update(theirs.environment)
            argv = ["/bin/sh", "-c", _TO_ITS_TERMINAL, prefix, *theirs.argv]
            mpirun.start(world, program.site, argv)
        else:
            os.environ.update(_torchrun(world, rank) | theirs.environment)
            program.site.namespaces[world.job.hosts[rank]].enter()
            os.execvp(theirs.argv[0], theirs.argv)
    except OSError as error:
        sys.exit(f"{quote(theirs.argv[0])} cannot be run: {error.strerror}")


def _torchrun(world: World, rank: int) -> dict[str, str]:
    """As for one process on each of several nodes."""
    variables = {
        **dict.fromkeys(("RANK", "GROUP_RANK", "ROLE_RANK"), rank),
        **dict.fromkeys(("WORLD_SIZE", "GROUP_WORLD_SIZE", "ROLE_WORLD_SIZE"), world.ranks),
        **dict.fromkeys(("TORCHELASTIC_RESTART_COUNT", "TORCHELASTIC_MAX_RESTARTS"), 0),
        "LOCAL_RANK": 0,
        "LOCAL_WORLD_SIZE": 1,
        "ROLE_NAME": "default",
        "MASTER_ADDR": dotted(Addresses(world.fabric).of(world.job.hosts[0])),
        "MASTER_PORT": _MASTER_PORT,
        "TORCHELASTIC_RUN_ID": world.job.name,
        "GLOO_SOCKET_IFNAME": address_device(None),
    }
    return {name: str(value) for name, value in variables.items()}
