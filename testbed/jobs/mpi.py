"""One rank of the MPI engine, started by `mpirun`: mpi4py over Open MPI's TCP transport."""

import pickle
import sys
import time
from pathlib import Path

from mpi4py import MPI

from testbed.jobs.rank import Buffer, train

_POLL_S = 0.0005


def all_reduce(buckets: list[Buffer]) -> None:
    requests = [MPI.COMM_WORLD.Iallreduce(MPI.IN_PLACE, bucket) for bucket in buckets]
    # Open MPI's own wait spins, and all the ranks share a few cores.
    while not MPI.Request.Testall(requests):
        time.sleep(_POLL_S)


if __name__ == "__main__":
    train(pickle.loads(Path(sys.argv[1]).read_bytes()), MPI.COMM_WORLD.Get_rank(), all_reduce)
