"""The caller's side of a lab: starting one, and calling its supervisor.

The caller never changes namespace, and may have threads. What each call takes, does and returns is
declared in `testbed.lab.supervisor`. This module adds how long each may take.
"""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any, Concatenate, ParamSpec, TypeVar

from testbed import journal
from testbed.dataplane.backends import Launch, selection
from testbed.errors import MachineError
from testbed.fabric.graph import Fabric
from testbed.faults.fault import Fault, Timetable
from testbed.lab import control
from testbed.lab.background import Background
from testbed.lab.capture import WHOLE, Tap
from testbed.lab.starter import Starter, for_one_lab
from testbed.lab.supervisor import Supervisor
from testbed.runtime.child import last_output
from testbed.runtime.environment import memory_file
from testbed.runtime.mechanisms import Mechanisms
from testbed.spec import limits
from testbed.spec.backends import NETNS, BackendChoice
from testbed.transport import Transport
from testbed.transport.selection import DEFAULT_TRANSPORT

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_ANSWER_WITHIN_S = 60
_IMPORTS_WITHIN_S = 60  # a trial's first call waits for its starter, which may be importing torch
_LONGEST_TRAINING_S = 60
_BUILD_S_PER_LINK = 0.25


def _remote(
    method: Callable[Concatenate[Supervisor, _Arguments], _Result], takes_s: float = 0
) -> Callable[Concatenate["LabClient", _Arguments], _Result]:
    """A client's method that calls this one of the supervisor's, with the same signature.

    `takes_s` is how long the work may take. A minute after that, the lab is taken to have hung.
    """

    def call(
        client: "LabClient", /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> _Result:
        result: _Result = client._request(control.Call(method, args, kwargs), takes_s)
        return result

    return call


class LabClient:
    """A connection to a running lab. Its owner can make one from any process, by the lab's name."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._lifeline = control.connect(name)  # carries nothing, and closes when the lab ends
        self._idle: list[control.Channel] = []

    set_metadata = _remote(Supervisor.set_metadata)
    get_metadata = _remote(Supervisor.get_metadata)
    read_journal = _remote(Supervisor.read_journal)
    kept_files = _remote(Supervisor.kept_files)
    watch_ports = _remote(Supervisor.watch_ports)
    traffic = _remote(Supervisor.traffic)
    preload = _remote(Supervisor.preload, _IMPORTS_WITHIN_S)
    launch = _remote(Supervisor.launch)
    tell = _remote(Supervisor.tell)
    stop = _remote(Supervisor.stop)
    check_impairment_mechanisms = _remote(Supervisor.check_impairment_mechanisms)
    prepare = _remote(Supervisor.prepare)
    inject = _remote(Supervisor.inject)
    heal = _remote(Supervisor.heal, _LONGEST_TRAINING_S)
    heal_injections = _remote(Supervisor.heal_injections, _LONGEST_TRAINING_S)
    list_outstanding_faults = _remote(Supervisor.list_outstanding_faults)
    list_injections = _remote(Supervisor.list_injections)

    # How long the next three take depends on their arguments.

    def wait_ready(self, name: str, timeout_s: float = 60) -> Mechanisms:
        return _remote(Supervisor.wait_ready, timeout_s)(self, name, timeout_s)

    def play(self, timetable: Timetable) -> Mechanisms:
        length_s = (timetable.warmup_ns + timetable.duration_ns) / 1e9
        return _remote(Supervisor.play, 2 * length_s)(self, timetable)

    def start_injection(self, schedule: Sequence[Fault], first_ns: int) -> int:
        return _remote(Supervisor.start_injection, first_ns / 1e9)(self, schedule, first_ns)

    def exec(
        self, node: str, command: Sequence[str], timeout_s: float = 30
    ) -> subprocess.CompletedProcess[str]:
        """Run a command on a node, and wait for its output."""
        return Background(self.name, node, Launch(command)).finish(timeout_s)

    def tap(self, link: str, snaplen: int = WHOLE) -> Tap:
        """Start capturing what the link's first-named end sends and receives."""
        return Tap(_remote(Supervisor.open_tap)(self, link, snaplen))

    def sent_bytes(self) -> dict[str, tuple[int, int]]:
        """What each end of each link has sent, leaving out control frames."""
        return self.traffic().sent_bytes

    def has_ended(self) -> bool:
        """The supervisor sends nothing unasked, so the lifeline is readable only once closed."""
        return self._lifeline.closed or self._lifeline.poll()

    def close(self) -> None:
        for channel in (self._lifeline, *self._idle):
            channel.close()

    def _request(self, call: control.Call, takes_s: float) -> Any:
        """Each call has a channel to itself, so none waits for another, or gets another's reply."""
        try:
            with ExitStack() as close_on_failure:
                channel = close_on_failure.enter_context(self._channel())
                channel.send(call)
                if not channel.poll(takes_s + _ANSWER_WITHIN_S):
                    raise MachineError(f"the lab hung, and did not {call.name}")
                reply = control.receive_reply(channel)
                close_on_failure.pop_all()
        except (EOFError, OSError):
            raise MachineError(self._why_ended()) from None
        self._idle.append(channel)
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _channel(self) -> control.Channel:
        """An idle channel, or else a new one."""
        with suppress(IndexError):
            return self._idle.pop()
        with suppress(MachineError):
            if not self.has_ended():  # once it has, another lab may take its name
                return control.connect(self.name)
        raise EOFError

    def _why_ended(self) -> str:
        return "the lab has ended"


class OwnedLab(LabClient):
    """A lab that this process started, with `open_lab`."""

    def __init__(
        self, name: str, journal_file: IO[bytes], output: IO[bytes], starter: Starter
    ) -> None:
        super().__init__(name)
        self.mechanisms: Mechanisms = {}
        self._journal_file = journal_file
        self._output, self._starter = output, starter

    def now_ns(self) -> int:
        """The lab's clock, which is the machine's monotonic one."""
        return time.monotonic_ns()

    def events(self) -> list[journal.Event]:
        """The journal so far, on the machine's monotonic clock."""
        self._journal_file.seek(0)
        return journal.parse(line for line in self._journal_file if line.endswith(b"\n"))

    def read_journal(self, offset: int = 0) -> bytes:
        """Read straight from the file, from any thread, so that it costs the lab nothing."""
        written = self.peek(offset, os.fstat(self._journal_file.fileno()).st_size - offset)
        return written[: written.rfind(b"\n") + 1]

    def peek(self, offset: int, max_bytes: int) -> bytes:
        """As `read_journal`, but at most `max_bytes`, so the last line may be incomplete."""
        return os.pread(self._journal_file.fileno(), max_bytes, offset)

    def _why_ended(self) -> str:
        reason = "" if self._output.closed else last_output(self._output)
        return reason or self._starter.last_output() or super()._why_ended()


@contextmanager
def open_lab(
    fabric: Fabric,
    transport: Transport = DEFAULT_TRANSPORT,
    backend: BackendChoice = NETNS,
    name: str | None = None,
    preload: Mapping[str, str] | None = None,
    imports: Sequence[str] = (),
) -> Iterator[OwnedLab]:
    """Bring a fabric up. Nothing of it outlives the block, or this process.

    `preload` maps the names of programs that will be launched to their modules. Those start
    while the fabric is being built. `imports` are the modules that a starter which is kept should
    import for them.
    """
    if sys.platform != "linux":
        raise MachineError("a lab needs Linux; run it in a Linux virtual machine")
    selection.require(backend)
    with ExitStack() as stack:
        starter = stack.enter_context(for_one_lab())
        journal_file, output = (
            stack.enter_context(memory_file()),
            stack.enter_context(memory_file()),
        )
        name, identity = name or secrets.token_hex(6), secrets.token_hex(6)
        with control.listen(name) as listener, _appender(journal_file) as appender:
            lab = OwnedLab(name, journal_file, output, starter)
            stack.callback(lab.close)
            fds = (listener.fileno(), appender.fileno())
            stack.enter_context(starter.sandbox((identity, backend.kind), fds, output, imports))
        for program, module in (preload or {}).items():
            lab.preload(program, module)
        build = _remote(Supervisor.build, _BUILD_S_PER_LINK * len(fabric.links))
        light = len(fabric.links) > limits.EMULATED_LINKS
        lab.mechanisms = build(lab, fabric, transport, backend, light)
        yield lab


def _appender(journal_file: IO[bytes]) -> IO[bytes]:
    """Reopen the journal for appending only, so programs cannot read it or overwrite each other."""
    return os.fdopen(
        os.open(f"/proc/self/fd/{journal_file.fileno()}", os.O_WRONLY | os.O_APPEND), "ab"
    )
