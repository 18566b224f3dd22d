"""Trials on the machines of a Dask cluster: one at a time on each, and a whole block on one.

Dask carries the tasks and their results. Which machine gets which is decided here, since Dask
would move a task to any idle worker, and knows nothing of which workers share their cores.
"""

import secrets
import threading
import time
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from testbed import __version__
from testbed.campaign import machine, worker
from testbed.campaign.executor import Recorder
from testbed.campaign.partial import JournalSink
from testbed.campaign.plan import Plan
from testbed.campaign.series import Block, PlannedTrial
from testbed.campaign.trial import failure
from testbed.dataplane.backends import BackendChoice
from testbed.errors import InputError, MachineError, printable, quote

PATIENCE_S = 300
"""With no worker at all."""

_CONNECT_S, _POLL_S = 10, 0.2
_MOST_ATTEMPTS = 3
_GRACE_S = 900  # past a trial's own length, for a worker that answers but does nothing


@dataclass
class _Task:
    future: Any
    address: str
    deadline: float
    turn: PlannedTrial | None
    """None while the machine is being vetted."""


@dataclass
class _Machine:
    name: str
    workers: list[str] = field(default_factory=list)
    vetted: bool = False
    refusal: str | None = None
    block: Block = field(default_factory=list)
    to_do: deque[PlannedTrial] = field(default_factory=deque)
    task: _Task | None = None
    failing: list[Block] = field(default_factory=list)
    """The blocks in which it has failed since its last sound trial."""


class _Journals:
    """Hands the lines that workers send to their trials' journals, in Dask's own thread.

    Lines are dropped if they are another campaign's, or from an attempt that has been given up.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_machine: dict[str, tuple[str, JournalSink]] = {}

    def expect(self, name: str, keep: JournalSink) -> str:
        """Returns the mark that this machine's lines must have from now on."""
        with self._lock:
            self._by_machine[name] = (attempt := secrets.token_hex(8)), keep
        return attempt

    def drop(self, *names: str) -> None:
        """Once this returns, nothing more of these machines' is written."""
        with self._lock:
            for name in names:
                self._by_machine.pop(name, None)

    def receive(self, event: tuple[float, tuple[str, bytes]]) -> None:
        _, (attempt, packed) = event
        with self._lock:
            if keep := dict(self._by_machine.values()).get(attempt):
                keep(zlib.decompress(packed))


@contextmanager
def connect(url: str, backend: BackendChoice) -> Iterator["Cluster"]:
    if not find_spec("distributed"):
        raise MachineError("--scheduler needs the dask extra: pip install '.[dask]'")
    from distributed import Client

    reached: Future[Any] = Future()
    dial = partial(Client, url, timeout=_CONNECT_S, set_as_default=False)
    # Dask waits for ever on a port that is open and says nothing.
    threading.Thread(target=_reach, args=(dial, reached), daemon=True).start()
    try:
        client = reached.result(2 * _CONNECT_S)
    except (ValueError, TypeError) as error:
        advice = "write it like tcp://HOST:8786"
        raise InputError(f"--scheduler {quote(url)}: {printable(str(error))}; {advice}") from None
    except (OSError, RuntimeError) as error:
        raise MachineError(
            f"no Dask scheduler answers at {quote(url)}: {str(error) or 'it is mute'}"
        ) from None
    with client:
        yield Cluster(client, backend)


def _reach(dial: Callable[[], Any], reached: "Future[Any]") -> None:
    try:
        reached.set_result(dial())
    except Exception as error:
        reached.set_exception(error)


class Cluster:
    def __init__(self, client: Any, backend: BackendChoice) -> None:
        self._client, self._backend = client, backend
        self._homes: dict[str, str] = {}
        """By a worker's address, its machine's name."""
        self._machines: dict[str, _Machine] = {}
        self._attempts: Counter[str] = Counter()
        self._journals = _Journals()

    def require(self, plans: Sequence[Plan]) -> None:
        """Each machine is vetted when it is first seen, which may be in the middle of the run."""
        self._plans = plans

    def run(self, blocks: Sequence[Block], recorder: Recorder) -> None:
        self._recorder = recorder
        self._waiting = [b for b in blocks if any(t.trial.name not in recorder.finished for t in b)]
        self._client.subscribe_topic(worker.JOURNALS, self._journals.receive)
        try:
            self._share_out()
        finally:
            self._journals.drop(*self._machines)

    def _share_out(self) -> None:
        staffed = time.monotonic()
        while self._waiting or any(one.to_do for one in self._machines.values()):
            self._look_around()
            for one in self._machines.values():
                self._attend(one)
            present = [one for one in self._machines.values() if one.workers]
            if self._able():
                staffed = time.monotonic()
            elif present and all(one.refusal for one in self._machines.values()):
                causes = "; ".join(f"{one.name}: {one.refusal}" for one in present)
                raise MachineError(f"no worker can run this campaign. {printable(causes)}")
            elif time.monotonic() > staffed + PATIENCE_S:
                raise MachineError(
                    f"the scheduler has had no worker fit to run it for {PATIENCE_S} s"
                )
            time.sleep(_POLL_S)

    def _look_around(self) -> None:
        try:
            addresses = sorted(self._client.nthreads())
        except Exception as error:  # Dask has many ways to say so
            raise MachineError(f"the Dask scheduler has gone: {error}") from None
        by_machine = defaultdict(list)
        for address in addresses:
            if name := self._homes.get(address) or self._ask_its_home(address):
                by_machine[name].append(address)
                self._machines.setdefault(name, _Machine(name))
        for one in self._machines.values():
            one.workers = by_machine[one.name]

    def _ask_its_home(self, address: str) -> str | None:
        """One that does not even have the package is a machine of its own, and is refused."""
        with suppress(OSError, KeyError):  # it has just gone
            try:
                self._homes[address] = self._client.run(machine.name, workers=[address])[address]
            except ImportError as error:
                self._homes[address] = address
                self._machines[address] = _Machine(address, refusal=str(error))
        return self._homes.get(address)

    def _attend(self, one: _Machine) -> None:
        if task := one.task:
            if task.future.status == "finished":
                self._collect(one, task)
            elif task.future.status == "error" and task.address in one.workers:
                self._lose(one, task, f"its worker failed: {task.future.exception()}")
            elif task.address not in one.workers or time.monotonic() > task.deadline:
                self._lose(one, task, "its worker was lost")
        if one.to_do and not one.workers:
            self._waiting.insert(0, one.block)
            one.to_do.clear()
        if one.workers and not one.task and not one.refusal:
            self._employ(one)

    def _employ(self, one: _Machine) -> None:
        if not one.vetted:
            one.task = self._submit(one, None, worker.vet, self._plans, self._backend, __version__)
        elif one.to_do or self._take_a_block(one):
            plan, trial = turn = one.to_do[0]
            self._recorder.begin(turn)
            bare = replace(plan, trials=())
            attempt = self._journals.expect(one.name, partial(self._recorder.keep, turn))
            one.task = self._submit(one, turn, worker.run, bare, trial, self._backend, attempt)

    def _take_a_block(self, one: _Machine) -> bool:
        """One that another machine began is left to it; or if it has gone, is run again whole."""
        finished, able = self._recorder.finished, self._able()
        for index, block in enumerate(self._waiting):
            homes = {finished.get(turn.trial.name) for turn in block} & able
            if not homes or one.name in homes:
                one.block = self._waiting.pop(index)
                one.to_do = deque(t for t in block if finished.get(t.trial.name) != one.name)
                return bool(one.to_do)
        return False

    def _submit(
        self,
        one: _Machine,
        turn: PlannedTrial | None,
        work: Callable[..., object],
        *arguments: object,
    ) -> _Task:
        """The arguments go as one closure, or Dask would search them for tasks of its own."""
        key, address = f"flap-testbed-{secrets.token_hex(8)}", one.workers[0]
        future = self._client.submit(partial(work, *arguments), key=key, workers=[address])
        takes_s = 2 * turn.plan.trial_s if turn else 0
        return _Task(future, address, time.monotonic() + takes_s + _GRACE_S, turn)

    def _collect(self, one: _Machine, task: _Task) -> None:
        try:
            result = task.future.result(timeout=_CONNECT_S)
        except Exception:  # its worker has gone, and taken the result along
            return self._lose(one, task, "its worker was lost")
        one.task = None
        self._journals.drop(one.name)
        if task.turn is None:
            one.vetted, one.refusal = True, result.get("refused")
            return self._recorder.on_machine(one.name, result)
        self._recorder.finish(one.to_do.popleft(), *result)
        return self._appraise(one, result[0].events[-1].error)

    def _appraise(self, one: _Machine, error: str | None) -> None:
        """A machine that has broken fails quickly, and would otherwise take most of the work."""
        earlier = [block for block in one.failing if block is not one.block]
        one.failing = [*earlier, one.block] if error else []
        if len(one.failing) >= _MOST_ATTEMPTS and self._able() - {one.name}:
            one.refusal = f"its trials kept failing: {error}"
            self._recorder.on_machine(one.name, {"refused": one.refusal})
            self._waiting[:0] = one.failing
            one.to_do.clear()

    def _able(self) -> set[str]:
        return {one.name for one in self._machines.values() if one.workers and not one.refusal}

    def _lose(self, one: _Machine, task: _Task, why: str) -> None:
        task.future.cancel()
        self._journals.drop(one.name)
        one.task, what = None, task.turn.trial.name if task.turn else one.name
        self._attempts[what] += 1
        if self._attempts[what] < _MOST_ATTEMPTS:
            return
        why = f"{why}, on each of {_MOST_ATTEMPTS} attempts"
        if task.turn:
            self._recorder.finish(one.to_do.popleft(), failure(*task.turn, why, one.name))
        else:
            one.refusal = why
            self._recorder.on_machine(one.name, {"refused": why})
