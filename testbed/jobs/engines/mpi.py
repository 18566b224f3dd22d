"""One rank of the MPI engine, started by `mpirun`: mpi4py over Open MPI's TCP transport."""

import pickle
import sys
import time
from pathlib import Path
from typing import Any, assert_never

from mpi4py import MPI

from testbed.jobs.buffers import Buffer, result_buffer
from testbed.jobs.engines import Transfer
from testbed.jobs.rank import run_steps
from testbed.spec.collectives import COLLECTIVES, CollectiveName

_POLL_S = 0.0005


class MpiCommunicator:
    """Ignores `rail`, because Open MPI stripes every message over all the rails by itself."""

    def __init__(self, collective: CollectiveName) -> None:
        self._collective = collective
        self._pending: dict[Transfer, tuple[MPI.Request, Buffer]] = {}

    def start(self, rail: int, rows: Buffer) -> Transfer:
        ranks = MPI.COMM_WORLD.Get_size()
        transfer = Transfer(result_buffer(COLLECTIVES[self._collective], rows, ranks))
        begin = _nonblocking(self._collective)
        request = begin(MPI.IN_PLACE if transfer.result is rows else rows, transfer.result)
        self._pending[transfer] = request, rows
        return transfer

    def wait(self, transfers: list[Transfer]) -> None:
        # Open MPI's own wait spins, and all the ranks share a few cores.
        while not MPI.Request.Testall([self._pending[transfer][0] for transfer in transfers]):
            time.sleep(_POLL_S)
        for transfer in transfers:
            transfer.done_ns = time.monotonic_ns()
            del self._pending[transfer]


def _nonblocking(collective: CollectiveName) -> Any:
    """The MPI call that starts this collective."""
    match collective:
        case "allreduce":
            return MPI.COMM_WORLD.Iallreduce
        case "allgather":
            return MPI.COMM_WORLD.Iallgather
        case "reducescatter":
            return MPI.COMM_WORLD.Ireduce_scatter_block
        case "alltoall":
            return MPI.COMM_WORLD.Ialltoall
        case _:
            assert_never(collective)


if __name__ == "__main__":
    world = pickle.loads(Path(sys.argv[1]).read_bytes())
    run_steps(world, MPI.COMM_WORLD.Get_rank(), MpiCommunicator(world.job.collective))
