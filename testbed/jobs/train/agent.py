"""The agent that runs on each host for the whole trial, like torchrun's. It stops with its host.

It starts and halts the host's rank or shadow worker, serves the shards in the host's memory, reads
the ECC counter, and tests reachability when asked.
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
from typing import Any, assert_never

from testbed import journal
from testbed.fabric.addresses import Addresses, dotted
from testbed.jobs.settings import Training, World
from testbed.jobs.train import checkpoints, shard_stores
from testbed.jobs.train.accelerator import Accelerator, EccCounter
from testbed.jobs.train.messages import (
    DeleteCheckpoints,
    EccReading,
    FromRank,
    Halt,
    HostReport,
    Recompute,
    Request,
    RollCall,
    RollCallReply,
    Shard,
    Snapshot,
    Start,
)
from testbed.jobs.train.reachability import reachable
from testbed.jobs.train.shadow_worker import ShadowWorker
from testbed.jobs.train.worker import Worker
from testbed.runtime.gpu_defects import Defects

FORK = multiprocessing.get_context("fork")

_HALT_WITHIN_S = 5
_EXCEPTION_EXIT_CODE = 1
_ECC_EVERY_NS = 250_000_000


class Agent:
    def __init__(self, world: World, training: Training, host: str, reports: socket.socket) -> None:
        self._world, self._training, self._host, self._reports = world, training, host, reports
        self._addresses = Addresses(world.fabric)
        self._other_hosts = {*world.job.hosts, *training.spares} - {host}
        self._memory = checkpoints.memory(world, host)
        self._worker: BaseProcess | None = None
        self._is_shadow = False
        defects, self._ecc_due_ns = Defects.of(world.fabric, host), time.monotonic_ns()
        self._accelerator = Accelerator(defects)
        self._ecc = EccCounter(defects, world.seed_of(host), self._ecc_due_ns)

    def serve(self, requests: "Connection[Any, Any]") -> None:
        """Handle the coordinator's requests until this process is killed."""
        server = shard_stores.server(self._memory, dotted(self._addresses.of(self._host)))
        FORK.Process(target=server.serve_forever).start()
        while True:
            watched = [requests.fileno(), *([self._worker.sentinel] if self._worker else [])]
            if ready := wait(watched, self._read_ecc()):
                self._handle(requests.recv() if requests.fileno() in ready else Halt())

    def _handle(self, request: Request) -> None:
        match request:
            case Start():
                self._fork(partial(self._run_rank, request), is_shadow=False)
            case Recompute():
                if not self._worker:
                    self._fork(self._run_shadow, is_shadow=True)
                with suppress(BrokenPipeError):  # it was killed just now
                    self._to_worker.send(request)
            case Halt():
                self._halt()
            case RollCall(number, live_since):
                reaches = reachable(self._world, self._addresses, self._other_hosts)
                self._report(
                    RollCallReply(number, self._host, reaches, self._live_state(live_since))
                )
            case DeleteCheckpoints(step):
                self._memory.delete_before(step)
            case _:
                assert_never(request)

    def _read_ecc(self) -> float | None:
        """Report the ECC counter if a reading is due. Returns the seconds until the next one."""
        if "ecc" not in self._training.checks:
            return None
        if (now_ns := time.monotonic_ns()) >= self._ecc_due_ns:
            start_ns, self._ecc_due_ns = time.thread_time_ns(), now_ns + _ECC_EVERY_NS
            reading = journal.Ecc(now_ns, self._host, self._ecc.read(now_ns))
            self._report(EccReading(reading, time.thread_time_ns() - start_ns))
        return (self._ecc_due_ns - now_ns) / 1e9

    def _fork(self, main: Callable[["Connection[Any, Any]"], None], is_shadow: bool) -> None:
        from_agent, self._to_worker = multiprocessing.Pipe(duplex=False)

        def as_child() -> None:
            self._to_worker.close()
            main(from_agent)

        self._worker, self._is_shadow = FORK.Process(target=as_child), is_shadow
        self._worker.start()
        from_agent.close()

    def _run_shadow(self, requests: "Connection[Any, Any]") -> None:
        shadow = ShadowWorker(self._world, self._training, self._host, self._accelerator)
        with suppress(EOFError):
            while True:
                self._report(shadow.recompute(requests.recv()))

    def _run_rank(self, start: Start, halt: "Connection[Any, Any]") -> None:
        job, fabric = self._world.job, self._world.fabric
        world = World(replace(job, hosts=start.hosts), fabric, start.generation, job.hosts)
        worker = Worker(
            world,
            self._training,
            start.hosts.index(self._host),
            len(job.hosts),
            self._accelerator,
            lambda report: self._report(FromRank(start.generation, report)),
        )
        worker.run(start.snapshot, halt)

    def _halt(self) -> None:
        """Stop the worker. One that was killed met a fault; one that raised fails the trial."""
        if worker := self._worker:
            self._to_worker.close()
            worker.join(0 if self._is_shadow else _HALT_WITHIN_S)  # a shadow has nothing to save
            worker.kill()
            worker.join()
            self._worker = None
            if worker.exitcode == _EXCEPTION_EXIT_CODE:
                sys.exit(_EXCEPTION_EXIT_CODE)

    def _live_state(self, since: int) -> Snapshot | None:
        """The latest state that a rank of generation `since` or later left on this host."""
        left = self._memory.steps(checkpoints.LIVE).items()
        shards = ((name, step) for name, step in left if int(name.split(".")[1]) >= since)
        found = (Snapshot(step, (Shard(name, (self._host,)),), "live") for name, step in shards)
        return max(found, default=None)

    def _report(self, message: RollCallReply | HostReport) -> None:
        self._reports.send(pickle.dumps(message))
