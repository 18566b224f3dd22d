"""The gloo engine: PyTorch's own, unmodified, with a process group bound to each rail.

One group with a list of interfaces would rotate whole collectives over them, one at a time.
"""

from datetime import timedelta

import torch
import torch.distributed as dist

from testbed.jobs.rank import AllReduce, Buffer
from testbed.jobs.settings import World
from testbed.lab.tools import SCRATCH

_NEVER = timedelta(days=1)  # the launcher enforces stall_limit, alike on every engine


def version() -> str:
    return f"torch {torch.__version__}"


def connect(world: World, rank: int) -> AllReduce:
    torch.set_num_threads(1)
    store = dist.FileStore(str(SCRATCH / f"{world.job.name}.store"), world.ranks)
    groups = []
    for rail, address in enumerate(world.addresses[rank]):
        options = dist.ProcessGroupGloo._Options()
        options._devices = [dist.ProcessGroupGloo.create_device(hostname=address)]
        options._threads, options._timeout = 1, _NEVER
        rail_store = dist.PrefixStore(f"rail{rail}", store)
        groups.append(dist.ProcessGroupGloo(rail_store, rank, world.ranks, options))

    def all_reduce(buckets: list[Buffer]) -> None:
        pairs = zip(groups, buckets, strict=True)
        for work in [group.allreduce([torch.from_numpy(bucket)]) for group, bucket in pairs]:
            work.wait()

    return all_reduce
