"""The hosts' agents, from the coordinator's side. It knows of a host only what that host says."""

import multiprocessing
import os
import pickle
import select
import socket
import sys
import time
from collections.abc import Callable, Iterable
from multiprocessing.connection import Connection
from typing import Any

from testbed.jobs.settings import Training, World
from testbed.jobs.train import reachability
from testbed.jobs.train.agent import FORK, Agent
from testbed.jobs.train.messages import HostNews, Order, Present, RollCall
from testbed.linux.priority import JOB_NICENESS
from testbed.runtime.program import Program

_TO_ANSWER_NS = 300_000_000  # a host may have to halt its rank first
_TO_SAVE_A_BYTE_NS = 10


class TrialOverError(Exception):
    pass


class Crew:
    def __init__(
        self, program: Program, world: World, training: Training, hear: Callable[[HostNews], None]
    ) -> None:
        self._program, self._world, self._training, self._hear = program, world, training, hear
        self._reports, self._theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        self._orders: dict[str, Connection[Any, Any]] = {}
        self._exits = []
        for host in (*world.job.hosts, *training.spares):
            orders, self._orders[host] = multiprocessing.Pipe(duplex=False)
            (agent := FORK.Process(target=self._as_agent, args=(host, orders))).start()
            self._exits.append(os.pidfd_open(agent.pid or 0))
        self._calls = 0
        self._asked: set[str] = set()
        self._answers: dict[str, Present] = {}

    def tell(self, hosts: Iterable[str], order: Order) -> None:
        for host in hosts:
            self._orders[host].send(order)

    def roll_call(self, live_since: int = 0) -> dict[str, Present]:
        """The answers that come in time. A host that owes one is not asked again."""
        self._calls, self._answers = self._calls + 1, {}
        self.tell(self._orders.keys() - self._asked, RollCall(self._calls, live_since))
        self._asked = set(self._orders)
        until_ns = time.monotonic_ns() + reachability.wait_ns(self._world.fabric) + _TO_ANSWER_NS
        until_ns += _TO_SAVE_A_BYTE_NS * self._training.state_bytes * len(self._orders)
        while self._asked and self.listen(until_ns):
            pass
        return self._answers

    def wait(self, for_ns: int) -> None:
        until_ns = time.monotonic_ns() + for_ns
        while self.listen(until_ns):
            pass

    def listen(self, until_ns: int | None) -> bool:
        """Take one message in. False if none came in time."""
        wait_s = until_ns and max(0, until_ns - time.monotonic_ns()) / 1e9
        control = self._program.control.fileno()
        readable = select.select([self._reports.fileno(), control, *self._exits], [], [], wait_s)[0]
        if control in readable:
            raise TrialOverError
        if any(fd in readable for fd in self._exits):
            sys.exit(1)  # no fault ends an agent, so something has crashed, and said why
        if not readable:
            return False
        if isinstance(message := pickle.loads(self._reports.recv(1 << 16)), Present):
            self._asked.discard(message.host)
            if message.number == self._calls:
                self._answers[message.host] = message
        else:
            self._hear(message)
        return True

    def _as_agent(self, host: str, orders: "Connection[Any, Any]") -> None:
        self._program.control.close()
        os.nice(JOB_NICENESS)
        self._program.site.namespaces[host].enter()
        Agent(self._world, self._training, host, self._theirs).serve(orders)
