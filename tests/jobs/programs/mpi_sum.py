"""One all-reduce after another, as for mpirun. It knows nothing of the testbed."""

import itertools
import time

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
for step in itertools.count():
    values = np.ones(16384, np.float32)
    request = world.Iallreduce(MPI.IN_PLACE, values)
    while not request.Test():
        time.sleep(0.001)
    print("step", step, "" if (values == world.size).all() else "wrong")
