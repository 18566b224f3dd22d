"""The coordinator's connections to the hosts' agents.

The coordinator knows nothing about a host except what that host's agent reports.
"""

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
from testbed.jobs.train.messages import HostReport, Request, RollCall, RollCallReply
from testbed.linux.priority import JOB_NICENESS
from testbed.runtime.program import Program

_REPLY_TIMEOUT_NS = 300_000_000  # a host may have to halt its rank first
_SAVE_NS_PER_BYTE = 10


class TrialOverError(Exception):
    """The lab has told the coordinator to stop."""


class AgentPool:
    def __init__(
        self,
        program: Program,
        world: World,
        training: Training,
        on_report: Callable[[HostReport], None],
    ) -> None:
        self._program = program
        self._world = world
        self._training = training
        self._on_report = on_report
        self._reports, self._agents_end = socket.socketpair(type=socket.SOCK_DGRAM)
        self._requests: dict[str, Connection[Any, Any]] = {}
        self._exits = []
        for host in (*world.job.hosts, *training.spares):
            requests, self._requests[host] = multiprocessing.Pipe(duplex=False)
            (agent := FORK.Process(target=self._agent_main, args=(host, requests))).start()
            self._exits.append(os.pidfd_open(agent.pid or 0))
        self._roll_calls = 0
        self._awaited: set[str] = set()
        self._replies: dict[str, RollCallReply] = {}

    def send(self, hosts: Iterable[str], request: Request) -> None:
        for host in hosts:
            self._requests[host].send(request)

    def roll_call(self, live_since: int = 0) -> dict[str, RollCallReply]:
        """Return the replies that arrive in time. A host that owes a reply is not asked again."""
        self._roll_calls, self._replies = self._roll_calls + 1, {}
        self.send(self._requests.keys() - self._awaited, RollCall(self._roll_calls, live_since))
        self._awaited = set(self._requests)
        until_ns = (
            time.monotonic_ns() + reachability.wait_ns(self._world.fabric) + _REPLY_TIMEOUT_NS
        )
        until_ns += _SAVE_NS_PER_BYTE * self._training.state_bytes * len(self._requests)
        while self._awaited and self.listen(until_ns):
            pass
        return self._replies

    def wait(self, for_ns: int) -> None:
        """Handle reports for this long."""
        until_ns = time.monotonic_ns() + for_ns
        while self.listen(until_ns):
            pass

    def listen(self, until_ns: int | None, *alarms: int) -> bool:
        """Handle one report. Returns False if none arrived in time, or if an alarm is readable."""
        wait_s = until_ns and max(0, until_ns - time.monotonic_ns()) / 1e9
        control = self._program.control.fileno()
        watched = [self._reports.fileno(), control, *self._exits, *alarms]
        readable = select.select(watched, [], [], wait_s)[0]
        if control in readable:
            raise TrialOverError
        if any(fd in readable for fd in self._exits):
            sys.exit(1)  # no fault ends an agent, so something has crashed, and printed why
        if not readable or any(fd in readable for fd in alarms):
            return False
        if isinstance(message := pickle.loads(self._reports.recv(1 << 16)), RollCallReply):
            self._awaited.discard(message.host)
            if message.number == self._roll_calls:
                self._replies[message.host] = message
        else:
            self._on_report(message)
        return True

    def _agent_main(self, host: str, requests: "Connection[Any, Any]") -> None:
        self._program.control.close()
        os.nice(JOB_NICENESS)
        self._program.site.namespaces[host].enter()
        Agent(self._world, self._training, host, self._agents_end).serve(requests)
