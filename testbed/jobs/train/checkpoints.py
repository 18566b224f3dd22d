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
from testbed.jobs.train.messages import Prepared, Shard, Snapshot
from testbed.jobs.train.model import Model
from testbed.jobs.train.shard_stores import Folder, Neighbour
from testbed.runtime.environment import SCRATCH

LIVE = ".live"
"""After its step and generation, names the whole state that a halted rank has left in memory."""


def storage(job: JobSettings, training: Training) -> Folder:
    return Folder(SCRATCH / job.name / "storage", training.storage_bps)


def memory(world: World, host: str) -> Folder:
    return Folder(SCRATCH / world.job.name / f"memory-{world.fabric.hosts.index(host)}")


class Places:
    """Where shards are, as one host reaches them."""

    def __init__(self, world: World, training: Training, host: str) -> None:
        self._host, self._addresses = host, Addresses(world.fabric)
        self._storage, self._memory = storage(world.job, training), memory(world, host)

    def of(self, holders: tuple[str, ...]) -> Folder | Neighbour:
        if self._host in holders:
            return self._memory
        return Neighbour(dotted(self._addresses.of(holders[0]))) if holders else self._storage

    def load(self, snapshot: Snapshot, model: Model) -> None:
        if snapshot.shards:
            packed = (self.of(shard.holders).get(shard.name) for shard in snapshot.shards)
            parts = [torch.load(io.BytesIO(data), weights_only=True) for data in packed]
            model.state.copy_(torch.cat(parts))
            model.step = snapshot.step


class Checkpoints:
    def __init__(
        self, world: World, training: Training, rank: int, report: Callable[[Prepared], object]
    ) -> None:
        self._world, self._kind = world, training.checkpoint
        self._rank, self._host, self._report = rank, world.job.hosts[rank], report
        self.places, self._memory = Places(world, training, self._host), memory(world, self._host)
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def save(self, model: Model) -> None:
        """Returns when training may go on: after the last one, and if `sync` after this one."""
        if self._writing:
            self._writing.result()
        start_ns, part = (
            time.monotonic_ns(),
            model.state.tensor_split(self._world.ranks)[self._rank],
        )
        self._writing = self._writer.submit(self._write, model.step, part.clone(), start_ns)
        if self._kind == "sync":
            self._writing.result()

    def leave_live(self, model: Model) -> None:
        self._memory.put(f"{model.step}.{self._world.generation}{LIVE}", _packed(model.state))
        self._memory.forget(model.step, LIVE)

    def _write(self, step: int, part: torch.Tensor, start_ns: int) -> None:
        world, data = self._world, _packed(part)
        holders = (self._host, world.job.hosts[self._rank - 1]) if self._kind == "memory" else ()
        shard = Shard(f"{step}.{world.generation}.{self._rank}", holders)
        for place in [self.places.of((host,)) for host in holders] or [self.places.of(())]:
            place.put(shard.name, data)
        self._report(Prepared(step, self._rank, shard, start_ns))


def _packed(tensor: torch.Tensor) -> bytes:
    torch.save(tensor, file := io.BytesIO())
    return file.getvalue()
