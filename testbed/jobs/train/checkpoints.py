"""A rank's part in saving and restoring the state. Each rank saves one shard, and loads them all.

Saving is only the first phase. Nothing is ever loaded that the coordinator has not committed.
"""

import io
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from testbed.fabric.addresses import Addresses, dotted
from testbed.jobs.settings import JobSettings, Training, World
from testbed.jobs.train.messages import Shard, ShardPrepared, Snapshot
from testbed.jobs.train.model import Model
from testbed.jobs.train.shard_stores import LocalStore, RemoteStore
from testbed.runtime.environment import SCRATCH

LIVE = ".live"
"""The suffix of a whole state that a halted rank left in memory: `STEP.GENERATION.live`."""


def storage(job: JobSettings, training: Training) -> LocalStore:
    return LocalStore(SCRATCH / job.name / "storage", training.storage_bps)


def memory(world: World, host: str) -> LocalStore:
    return LocalStore(SCRATCH / world.job.name / f"memory-{world.fabric.hosts.index(host)}")


class ShardStores:
    """The stores that one host can reach: shared storage, its own memory and other hosts'."""

    def __init__(self, world: World, training: Training, host: str) -> None:
        self._host, self._addresses = host, Addresses(world.fabric)
        self._storage, self._memory = storage(world.job, training), memory(world, host)

    def of(self, holders: tuple[str, ...]) -> LocalStore | RemoteStore:
        """The nearest store that has a shard with these holders."""
        if self._host in holders:
            return self._memory
        return RemoteStore(dotted(self._addresses.of(holders[0]))) if holders else self._storage

    def load(self, snapshot: Snapshot, model: Model) -> None:
        if snapshot.shards:
            serialized = (self.of(shard.holders).get(shard.name) for shard in snapshot.shards)
            parts = [torch.load(io.BytesIO(data), weights_only=True) for data in serialized]
            model.state.copy_(torch.cat(parts))
            model.step = snapshot.step


class Checkpoints:
    def __init__(
        self, world: World, training: Training, rank: int, report: Callable[[ShardPrepared], object]
    ) -> None:
        self._world, self._mode = world, training.checkpoint
        self._rank, self._host, self._report = rank, world.job.hosts[rank], report
        self.stores = ShardStores(world, training, self._host)
        self._memory = memory(world, self._host)
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def save(self, model: Model) -> None:
        """Save this rank's shard. Waits for the last save, and under `sync` for this one."""
        if self._writing:
            self._writing.result()
        start_ns = time.monotonic_ns()
        part = model.state.tensor_split(self._world.ranks)[self._rank]
        self._writing = self._writer.submit(self._write, model.step, part.clone(), start_ns)
        if self._mode == "sync":
            self._writing.result()

    def save_live_state(self, model: Model) -> None:
        """Leave the whole state in this host's memory, for the next generation to start from."""
        self._memory.put(f"{model.step}.{self._world.generation}{LIVE}", _serialize(model.state))
        self._memory.delete_before(model.step, LIVE)

    def _write(self, step: int, part: torch.Tensor, start_ns: int) -> None:
        world, data = self._world, _serialize(part)
        holders = (self._host, world.job.hosts[self._rank - 1]) if self._mode == "memory" else ()
        shard = Shard(f"{step}.{world.generation}.{self._rank}", holders)
        for store in [self.stores.of((host,)) for host in holders] or [self.stores.of(())]:
            store.put(shard.name, data)
        self._report(ShardPrepared(step, self._rank, shard, start_ns))


def _serialize(tensor: torch.Tensor) -> bytes:
    torch.save(tensor, file := io.BytesIO())
    return file.getvalue()
