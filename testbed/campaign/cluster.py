"""Runs trials on a Dask cluster: one at a time on each machine, and all of a block on one machine.

Dask carries the tasks and their results. Which machine gets which is decided here, since Dask
would move a task to any idle worker, and knows nothing of which workers share their cores.
"""

import secrets
import threading
import time
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from testbed import __version__
from testbed.campaign import worker
from testbed.campaign.dask_client import CONNECT_S
from testbed.campaign.executor import Recorder
from testbed.campaign.machine import name as machine_name
from testbed.campaign.partial import JournalSink
from testbed.campaign.plan import Plan
from testbed.campaign.series import Block, PlannedTrial
from testbed.campaign.trial_result import failure
from testbed.errors import MachineError, printable
from testbed.spec.backends import BackendChoice

NO_WORKER_TIMEOUT_S = 300
"""How long a run waits while no worker is able to run it."""

_POLL_S = 0.2
_MAX_ATTEMPTS = 3
_GRACE_S = 900  # past a trial's own length, for a worker that answers but does nothing


@dataclass
class _Task:
    future: Any
    address: str
    deadline: float
    planned: PlannedTrial | None
    """The trial that it runs. None for the task that checks a new machine."""


@dataclass
class _Machine:
    name: str
    workers: list[str] = field(default_factory=list)
    checked: bool = False
    refusal: str | None = None
    block: Block = field(default_factory=list)
    queue: deque[PlannedTrial] = field(default_factory=deque)
    task: _Task | None = None
    failing: list[Block] = field(default_factory=list)
    """The blocks in which its trials have failed since the last one that did not."""


class _JournalReceiver:
    """Hands the lines that workers send to their trials' journals, in Dask's own thread.

    Lines are dropped if they are another campaign's, or from an attempt that has been given up.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_machine: dict[str, tuple[str, JournalSink]] = {}

    def begin_attempt(self, name: str, sink: JournalSink) -> str:
        """Start a new attempt on a machine. Returns the id that its lines must carry."""
        with self._lock:
            self._by_machine[name] = (attempt := secrets.token_hex(8)), sink
        return attempt

    def drop(self, *names: str) -> None:
        """End these machines' attempts. Once this returns, none of their lines is written."""
        with self._lock:
            for name in names:
                self._by_machine.pop(name, None)

    def receive(self, event: tuple[float, tuple[str, bytes]]) -> None:
        _, (attempt, packed) = event
        with self._lock:
            if sink := dict(self._by_machine.values()).get(attempt):
                sink(zlib.decompress(packed))


class Cluster:
    """The `Executor` that runs trials on Dask workers."""

    def __init__(self, client: Any, backend: BackendChoice) -> None:
        self._client, self._backend = client, backend
        self._machine_names: dict[str, str] = {}
        """The name of each worker's machine, by the worker's address."""
        self._machines: dict[str, _Machine] = {}
        self._attempts: Counter[str] = Counter()
        self._journals = _JournalReceiver()

    def require(self, plans: Sequence[Plan]) -> None:
        """Each machine is checked when it is first seen, which may be in the middle of the run."""
        self._plans = plans

    def run(self, blocks: Sequence[Block], recorder: Recorder) -> None:
        self._recorder = recorder
        self._waiting = [b for b in blocks if any(t.trial.name not in recorder.finished for t in b)]
        self._client.subscribe_topic(worker.JOURNALS, self._journals.receive)
        try:
            self._dispatch()
        finally:
            self._journals.drop(*self._machines)

    def _dispatch(self) -> None:
        last_usable = time.monotonic()
        while self._waiting or any(machine.queue for machine in self._machines.values()):
            self._find_workers()
            for machine in self._machines.values():
                self._poll(machine)
            present = [machine for machine in self._machines.values() if machine.workers]
            if self._usable_machines():
                last_usable = time.monotonic()
            elif present and all(machine.refusal for machine in self._machines.values()):
                causes = "; ".join(f"{machine.name}: {machine.refusal}" for machine in present)
                raise MachineError(f"no worker can run this campaign. {printable(causes)}")
            elif time.monotonic() > last_usable + NO_WORKER_TIMEOUT_S:
                raise MachineError(
                    f"the scheduler has had no worker fit to run it for {NO_WORKER_TIMEOUT_S} s"
                )
            time.sleep(_POLL_S)

    def _find_workers(self) -> None:
        try:
            addresses = sorted(self._client.nthreads())
        except Exception as error:  # Dask has many ways to say so
            raise MachineError(f"the Dask scheduler has gone: {error}") from None
        by_machine = defaultdict(list)
        for address in addresses:
            if name := self._machine_names.get(address) or self._ask_machine_name(address):
                by_machine[name].append(address)
                self._machines.setdefault(name, _Machine(name))
        for machine in self._machines.values():
            machine.workers = by_machine[machine.name]

    def _ask_machine_name(self, address: str) -> str | None:
        """A worker that lacks this package counts as a machine of its own, and is refused."""
        with suppress(OSError, KeyError):  # the worker has just gone
            try:
                self._machine_names |= self._client.run(machine_name, workers=[address])
            except ImportError as error:
                self._machine_names[address] = address
                self._machines[address] = _Machine(address, refusal=str(error))
        return self._machine_names.get(address)

    def _poll(self, machine: _Machine) -> None:
        """Collect the machine's task if it has ended or been lost, and submit the next."""
        if task := machine.task:
            if task.future.status == "finished":
                self._collect(machine, task)
            elif task.future.status == "error" and task.address in machine.workers:
                self._abandon(machine, task, f"its worker failed: {task.future.exception()}")
            elif task.address not in machine.workers or time.monotonic() > task.deadline:
                self._abandon(machine, task, "its worker was lost")
        if machine.queue and not machine.workers:
            self._waiting.insert(0, machine.block)
            machine.queue.clear()
        if machine.workers and not machine.task and not machine.refusal:
            self._submit_next(machine)

    def _submit_next(self, machine: _Machine) -> None:
        if not machine.checked:
            machine.task = self._submit(
                machine, None, worker.check_machine, self._plans, self._backend, __version__
            )
        elif machine.queue or self._assign_block(machine):
            plan, trial = planned = machine.queue[0]
            self._recorder.begin(planned)
            without_trials = replace(plan, trials=())
            sink = partial(self._recorder.append_journal, planned)
            attempt = self._journals.begin_attempt(machine.name, sink)
            machine.task = self._submit(
                machine, planned, worker.run, without_trials, trial, self._backend, attempt
            )

    def _assign_block(self, machine: _Machine) -> bool:
        """Give the machine its next block, and return whether it has any trial to run.

        A block that another machine began is left to that one. If that one has gone, the whole
        block is run again.
        """
        finished, usable = self._recorder.finished, self._usable_machines()
        for index, block in enumerate(self._waiting):
            began_on = {finished.get(planned.trial.name) for planned in block} & usable
            if not began_on or machine.name in began_on:
                machine.block = self._waiting.pop(index)
                machine.queue = deque(
                    t for t in block if finished.get(t.trial.name) != machine.name
                )
                return bool(machine.queue)
        return False

    def _submit(
        self,
        machine: _Machine,
        planned: PlannedTrial | None,
        work: Callable[..., object],
        *arguments: object,
    ) -> _Task:
        """The arguments go as one closure, or Dask would search them for tasks of its own."""
        key, address = f"flap-testbed-{secrets.token_hex(8)}", machine.workers[0]
        future = self._client.submit(partial(work, *arguments), key=key, workers=[address])
        takes_s = 2 * planned.plan.trial_s if planned else 0
        return _Task(future, address, time.monotonic() + takes_s + _GRACE_S, planned)

    def _collect(self, machine: _Machine, task: _Task) -> None:
        try:
            result = task.future.result(timeout=CONNECT_S)
        except Exception:  # its worker has gone, and taken the result along
            return self._abandon(machine, task, "its worker was lost")
        machine.task = None
        self._journals.drop(machine.name)
        if task.planned is None:
            machine.checked, machine.refusal = True, result.get("refused")
            return self._recorder.on_machine(machine.name, result)
        self._recorder.finish(machine.queue.popleft(), result)
        return self._note_result(machine, result.events[-1].error)

    def _note_result(self, machine: _Machine, error: str | None) -> None:
        """Stop using a machine whose trials keep failing.

        A broken machine fails quickly, and would otherwise take most of the work.
        """
        earlier = [block for block in machine.failing if block is not machine.block]
        machine.failing = [*earlier, machine.block] if error else []
        if len(machine.failing) >= _MAX_ATTEMPTS and self._usable_machines() - {machine.name}:
            machine.refusal = f"its trials kept failing: {error}"
            self._recorder.on_machine(machine.name, {"refused": machine.refusal})
            self._waiting[:0] = machine.failing
            machine.queue.clear()

    def _usable_machines(self) -> set[str]:
        return {
            machine.name
            for machine in self._machines.values()
            if machine.workers and not machine.refusal
        }

    def _abandon(self, machine: _Machine, task: _Task, why: str) -> None:
        """Give up on a task. It is tried again, unless that was its last attempt."""
        task.future.cancel()
        self._journals.drop(machine.name)
        machine.task, what = None, task.planned.trial.name if task.planned else machine.name
        self._attempts[what] += 1
        if self._attempts[what] < _MAX_ATTEMPTS:
            return
        why = f"{why}, on each of {_MAX_ATTEMPTS} attempts"
        if task.planned:
            self._recorder.finish(
                machine.queue.popleft(), failure(*task.planned, why, machine.name)
            )
        else:
            machine.refusal = why
            self._recorder.on_machine(machine.name, {"refused": why})
