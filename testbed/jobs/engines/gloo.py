"""The gloo engine: unmodified PyTorch gloo, with a process group bound to each rail.

A single group with a list of interfaces would send each whole collective over one of them in turn.
gloo's reduce-scatter is an all-reduce, which moves twice the bytes, so this engine runs an
all-to-all and a sum instead.
"""

import time
from datetime import timedelta
from typing import Any, assert_never
from weakref import WeakKeyDictionary

import numpy as np
import torch
import torch.distributed as dist

from testbed.jobs.buffers import Buffer, result_buffer
from testbed.jobs.engines import Transfer
from testbed.jobs.settings import World
from testbed.runtime.environment import SCRATCH
from testbed.spec.collectives import COLLECTIVES

_NO_TIMEOUT = timedelta(days=1)  # the job's coordinator decides when the job has hung


def version() -> str:
    return f"torch {torch.__version__}"


def connect(world: World, rank: int) -> "GlooCommunicator":
    torch.set_num_threads(1)
    store = dist.FileStore(str(SCRATCH / f"{world.job.name}.{world.generation}.store"), world.ranks)

    def join(rail: int, address: str) -> Any:
        options = dist.ProcessGroupGloo._Options()
        options._devices = [dist.ProcessGroupGloo.create_device(hostname=address)]
        options._threads, options._timeout = 1, _NO_TIMEOUT
        rail_store = dist.PrefixStore(f"rail{rail}", store)
        return dist.ProcessGroupGloo(rail_store, rank, world.ranks, options)

    try:
        return GlooCommunicator([join(*pair) for pair in enumerate(world.addresses()[rank])], world)
    except RuntimeError as error:
        raise ConnectionError(error) from None


class GlooCommunicator:
    def __init__(self, groups: list[Any], world: World) -> None:
        self._groups, self._collective, self._ranks = groups, world.job.collective, world.ranks
        self._timed = world.job.steered
        self._works: WeakKeyDictionary[Transfer, Any] = WeakKeyDictionary()

    def start(self, rail: int, rows: Buffer) -> Transfer:
        transfer = Transfer(result_buffer(COLLECTIVES[self._collective], rows, self._ranks))
        output = np.empty_like(rows) if self._collective == "reducescatter" else transfer.result
        work = self._start_work(self._groups[rail], rows, output)
        if self._timed or output is not transfer.result:
            work = work.get_future().then(lambda future: _finish(future, output, transfer))
        self._works[transfer] = work
        return transfer

    def wait(self, transfers: list[Transfer]) -> None:
        try:
            for transfer in transfers:
                self._works.pop(transfer).wait()
        except RuntimeError as error:
            raise ConnectionError(error) from None

    def _start_work(self, group: Any, rows: Buffer, output: Buffer) -> Any:
        result = torch.from_numpy(output.ravel())
        match self._collective:
            case "allreduce":
                return group.allreduce([result])
            case "allgather":
                contribution = torch.from_numpy(rows.ravel())
                return group.allgather([list(result.chunk(self._ranks))], [contribution])
            case "reducescatter" | "alltoall":
                return group.alltoall_base(result, torch.from_numpy(rows.ravel()), [], [])
            case _:
                assert_never(self._collective)


def _finish(future: Any, output: Buffer, transfer: Transfer) -> None:
    future.value()  # raises if the collective failed
    if output is not transfer.result:
        output.sum(axis=0, out=transfer.result[0])
    transfer.done_ns = time.monotonic_ns()
