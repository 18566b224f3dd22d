"""What runs on each host for the whole trial, as torchrun's agent does. It stops with its host.

It starts and halts the host's rank or shadow, serves the host's memory, reads its ECC counter, and
tries the fabric when asked.
"""

import multiprocessing
import pickle
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from testbed import journal
from testbed.fabric.addresses import Addresses, dotted
from testbed.jobs.settings import Training, World
from testbed.jobs.train import checkpoints, shard_stores
from testbed.jobs.train.accelerator import Accelerator, EccCounter
from testbed.jobs.train.messages import (
    Counted,
    Forget,
    FromRank,
    Halt,
    HostNews,
    Order,
    Present,
    Redo,
    RollCall,
    Shard,
    Snapshot,
    Start,
)
from testbed.jobs.train.reachability import reachable
from testbed.jobs.train.shadow_worker import Shadow
from testbed.jobs.train.worker import Worker
from testbed.runtime.gpu_defects import Defects

FORK = multiprocessing.get_context("fork")

_HALT_WITHIN_S = 5
_EXCEPTION = 1  # a process's exit code
_ECC_EVERY_NS = 250_000_000


class Agent:
    def __init__(self, world: World, training: Training, host: str, reports: socket.socket) -> None:
        self._world, self._training, self._host, self._reports = world, training, host, reports
        self._addresses = Addresses(world.fabric)
        self._others = {*world.job.hosts, *training.spares} - {host}
        self._memory = checkpoints.memory(world, host)
        self._worker: BaseProcess | None = None
        self._shadows = False
        defects, self._ecc_due_ns = Defects.of(world.fabric, host), time.monotonic_ns()
        self._accelerator = Accelerator(defects)
        self._ecc = EccCounter(defects, world.seed_of(host), self._ecc_due_ns)

    def serve(self, orders: "Connection[Any, Any]") -> None:
        """Until it is killed."""
        server = shard_stores.server(self._memory, dotted(self._addresses.of(self._host)))
        FORK.Process(target=server.serve_forever).start()
        while True:
            watched = [orders.fileno(), *([self._worker.sentinel] if self._worker else [])]
            if ready := wait(watched, self._read_ecc()):
                self._obey(orders.recv() if orders.fileno() in ready else Halt())

    def _obey(self, order: Order) -> None:
        match order:
            case Start():
                self._fork(partial(self._work, order), shadows=False)
            case Redo():
                if not self._worker:
                    self._fork(self._shadow, shadows=True)
                with suppress(BrokenPipeError):  # it was killed just now
                    self._to_worker.send(order)
            case Halt():
                self._halt()
            case RollCall(number, live_since):
                reaches = reachable(self._world, self._addresses, self._others)
                self._report(Present(number, self._host, reaches, self._live(live_since)))
            case Forget(step):
                self._memory.forget(step)

    def _read_ecc(self) -> float | None:
        """If that is due. Returns the seconds until it next is."""
        if "ecc" not in self._training.checks:
            return None
        if (now_ns := time.monotonic_ns()) >= self._ecc_due_ns:
            start_ns, self._ecc_due_ns = time.thread_time_ns(), now_ns + _ECC_EVERY_NS
            reading = journal.Ecc(now_ns, self._host, self._ecc.read(now_ns))
            self._report(Counted(reading, time.thread_time_ns() - start_ns))
        return (self._ecc_due_ns - now_ns) / 1e9

    def _fork(self, main: Callable[["Connection[Any, Any]"], None], shadows: bool) -> None:
        from_agent, self._to_worker = multiprocessing.Pipe(duplex=False)

        def as_child() -> None:
            self._to_worker.close()
            main(from_agent)

        self._worker, self._shadows = FORK.Process(target=as_child), shadows
        self._worker.start()
        from_agent.close()

    def _shadow(self, orders: "Connection[Any, Any]") -> None:
        shadow = Shadow(self._world, self._training, self._host, self._accelerator)
        with suppress(EOFError):
            while True:
                self._report(shadow.redo(orders.recv()))

    def _work(self, start: Start, halt: "Connection[Any, Any]") -> None:
        job, fabric = self._world.job, self._world.fabric
        world = World(replace(job, hosts=start.hosts), fabric, start.generation, job.hosts)
        worker = Worker(
            world,
            self._training,
            start.hosts.index(self._host),
            len(job.hosts),
            self._accelerator,
            lambda news: self._report(FromRank(start.generation, news)),
        )
        worker.run(start.snapshot, halt)

    def _halt(self) -> None:
        """A rank that was killed is one more fault. One that raised an exception is an error."""
        if worker := self._worker:
            self._to_worker.close()
            worker.join(0 if self._shadows else _HALT_WITHIN_S)  # a shadow has nothing to save
            worker.kill()
            worker.join()
            self._worker = None
            if worker.exitcode == _EXCEPTION:
                sys.exit(_EXCEPTION)

    def _live(self, since: int) -> Snapshot | None:
        left = self._memory.steps(checkpoints.LIVE).items()
        shards = ((name, step) for name, step in left if int(name.split(".")[1]) >= since)
        found = (Snapshot(step, (Shard(name, (self._host,)),), "live") for name, step in shards)
        return max(found, default=None)

    def _report(self, message: Present | HostNews) -> None:
        self._reports.send(pickle.dumps(message))
