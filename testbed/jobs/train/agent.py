"""What runs on each host for the whole trial, as torchrun's agent does. It stops with its host.

It starts and halts the host's rank, serves the host's memory, and tries the fabric when asked.
"""

import multiprocessing
import os
import pickle
import socket
import sys
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from testbed.fabric.addresses import Addresses, dotted
from testbed.jobs.settings import Training, World
from testbed.jobs.train import checkpoints, stores
from testbed.jobs.train.knock import reachable
from testbed.jobs.train.messages import (
    Forget,
    FromRank,
    Halt,
    Present,
    RollCall,
    Shard,
    Snapshot,
    Start,
)
from testbed.jobs.train.worker import Worker

FORK = multiprocessing.get_context("fork")

_HALT_WITHIN_S = 5
_EXCEPTION = 1  # a process's exit code


class Agent:
    def __init__(self, world: World, training: Training, host: str, reports: socket.socket) -> None:
        self._world, self._training, self._host, self._reports = world, training, host, reports
        self._addresses = Addresses(world.fabric)
        self._others = {*world.job.hosts, *training.spares} - {host}
        self._memory = checkpoints.memory(world, host)
        self._worker: BaseProcess | None = None

    def serve(self, orders: "Connection[Any, Any]") -> None:
        """Until it is killed."""
        server = stores.server(self._memory, dotted(self._addresses.of(self._host)))
        FORK.Process(target=server.serve_forever).start()
        while True:
            ready = wait([orders, *([self._worker.sentinel] if self._worker else [])])
            match orders.recv() if orders in ready else Halt():
                case Start() as start:
                    self._start(start)
                case Halt():
                    self._halt()
                case RollCall(number):
                    reaches = reachable(self._world.fabric, self._addresses, self._others)
                    self._report(Present(number, self._host, reaches, self._live()))
                case Forget(step):
                    self._memory.forget(step)

    def _start(self, start: Start) -> None:
        halted, self._halter = os.pipe()
        self._worker = FORK.Process(target=self._work, args=(start, halted))
        self._worker.start()
        os.close(halted)

    def _work(self, start: Start, halted: int) -> None:
        os.close(self._halter)
        job = self._world.job
        world = World(replace(job, hosts=start.hosts), self._world.fabric, start.generation)
        worker = Worker(
            world,
            self._training,
            start.hosts.index(self._host),
            len(job.hosts),
            lambda news: self._report(FromRank(start.generation, news)),
        )
        worker.run(start.snapshot, halted)

    def _halt(self) -> None:
        """A rank that was killed is one more fault. One that raised an exception is an error."""
        if worker := self._worker:
            os.close(self._halter)
            worker.join(_HALT_WITHIN_S)
            worker.kill()
            worker.join()
            self._worker = None
            if worker.exitcode == _EXCEPTION:
                sys.exit(_EXCEPTION)

    def _live(self) -> Snapshot | None:
        shards = self._memory.steps(checkpoints.LIVE).items()
        found = (Snapshot(step, (Shard(name, (self._host,)),), "live") for name, step in shards)
        return max(found, default=None)

    def _report(self, message: Present | FromRank) -> None:
        self._reports.send(pickle.dumps(message))
