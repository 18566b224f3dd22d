"""A live lab, as its caller holds it. The caller never changes namespace, and may have threads."""

import os
import pickle
import secrets
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, TYPE_CHECKING, Any, cast

from testbed import journal
from testbed.dataplane.backends import NETNS, BackendChoice, Launch, selection
from testbed.errors import MachineError
from testbed.fabric.graph import Fabric
from testbed.faults.fault import Fault, Timetable
from testbed.inject.impair.mechanisms import Lacks
from testbed.lab import control
from testbed.lab.background import Background, memory_file
from testbed.lab.capture import WHOLE, Tap
from testbed.linux.fib import Tcp
from testbed.runtime.child import last_words
from testbed.runtime.environment import python_command, python_environment
from testbed.spec import limits

if TYPE_CHECKING:
    from testbed.inject.live_schedule import Healed, Injection

Mechanisms = dict[str, str]

_ANSWER_WITHIN_S = 60
_LONGEST_TRAINING_S = 60
_BUILD_S_PER_LINK = 0.25


class LabClient:
    """The controls of a running lab. Its owner can take them up from any process, by its name."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._lifeline = control.connect(name)
        self._idle: list[control.Channel] = []

    def exec(
        self, node: str, command: Sequence[str], timeout_s: float = 30
    ) -> subprocess.CompletedProcess[str]:
        """Run a command on a node, and wait for its output."""
        return Background(self.name, node, Launch(command)).finish(timeout_s)

    def introduce(self, about: object) -> None:
        """Leave something for whoever takes the controls up later. The lab does not look at it."""
        self._call("introduce", pickle.dumps(about))

    def about(self) -> object:
        return pickle.loads(about) if (about := self._call("about")) else None

    def watch_ports(self, *, has_agents: bool) -> None:
        """From now on, journal what is done to a port by hand, and restore one that comes back."""
        self._call("watch_ports", has_agents)

    def place(self, schedule: Sequence[Fault], first_ns: int) -> int:
        """Play a schedule from now on. Returns a number for `withdraw`, at `first_ns`."""
        return cast(int, self._call("place", schedule, first_ns, takes_s=first_ns / 1e9))

    def withdraw(self, which: int | str | None) -> "Healed":
        return cast("Healed", self._call("withdraw", which, takes_s=_LONGEST_TRAINING_S))

    def outstanding(self) -> list[Fault]:
        """What `place` has been given and is not over, with times from now."""
        return cast(list[Fault], self._call("outstanding"))

    def injections(self) -> "list[Injection]":
        return cast("list[Injection]", self._call("injections"))

    def read_journal(self, offset: int = 0) -> bytes:
        """Whole lines, on the machine's monotonic clock."""
        return cast(bytes, self._call("read_journal", offset))

    def tap(self, link: str, snaplen: int = WHOLE) -> Tap:
        return Tap(self._call("tap", link, snaplen))

    def prepare(self, faults: Sequence[Fault]) -> None:
        """Do beforehand whatever would make these faults late."""
        self._call("prepare", faults)

    def inject(self, fault: Fault) -> None:
        """The fault is in force when this returns, and until `heal` is given its id."""
        self._call("inject", fault)

    def heal(self, fault_id: int) -> None:
        self._call("heal", fault_id, takes_s=_LONGEST_TRAINING_S)

    def play(self, timetable: Timetable) -> Mechanisms:
        """Inject each fault at its time, and return at the timetable's end."""
        takes_s = (timetable.warmup_ns + timetable.duration_ns) / 1e9
        return cast(Mechanisms, self._call("play", timetable, takes_s=2 * takes_s))

    def sent_bytes(self) -> dict[str, tuple[int, int]]:
        """What each end of each link has sent, control frames aside."""
        return self.traffic().sent_bytes

    def traffic(self) -> journal.Traffic:
        """What every port's queue has sent, dropped and marked so far, and what it holds."""
        return cast(journal.Traffic, self._call("traffic"))

    def lacks(self) -> Lacks:
        """Which ways to impair a link this lab cannot use, and why."""
        return cast(Lacks, self._call("lacks"))

    def launch(
        self, name: str, module: str, settings: object, *, acts_for_nodes: bool = False
    ) -> None:
        """Start a `Program` in the lab. One that acts for nodes is told when one fails."""
        self._call("launch", name, module, settings, acts_for_nodes)

    def wait_ready(self, name: str, timeout_s: float = 60) -> Mechanisms:
        return cast(Mechanisms, self._call("wait_ready", name, timeout_s, takes_s=timeout_s))

    def tell(self, name: str, message: object) -> None:
        self._call("tell", name, message)

    def stop(self, name: str) -> None:
        """Let a program finish. If it failed at any time, that is raised here."""
        self._call("stop", name)

    def has_ended(self) -> bool:
        """A lab never speaks unasked, so a channel with something to read has closed."""
        return self._lifeline.closed or self._lifeline.poll()

    def close(self) -> None:
        for channel in (self._lifeline, *self._idle):
            channel.close()

    def _call(self, call: str, *arguments: object, takes_s: float = 0) -> Any:
        """Each has a channel to itself, so none waits for another, or gets another's answer."""
        try:
            with ExitStack() as unless_answered:
                channel = unless_answered.enter_context(self._channel())
                channel.send((call, arguments))
                if not channel.poll(takes_s + _ANSWER_WITHIN_S):
                    raise MachineError(f"the lab hung, and did not {call}")
                if isinstance(reply := channel.recv(), control.Sockets):
                    reply = control.receive_descriptors(channel)
                unless_answered.pop_all()
        except (EOFError, OSError):
            raise MachineError(self._why_gone()) from None
        self._idle.append(channel)
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _channel(self) -> control.Channel:
        with suppress(IndexError):
            return self._idle.pop()
        with suppress(MachineError):
            if not self.has_ended():  # or another lab may have taken its name
                return control.connect(self.name)
        raise EOFError

    def _why_gone(self) -> str:
        return "the lab has ended"


class OwnedLab(LabClient):
    """A lab that this process started, with `open_lab`."""

    def __init__(self, name: str, spool: IO[bytes], output: IO[bytes]) -> None:
        super().__init__(name)
        self.mechanisms: Mechanisms = {}
        self._spool = spool
        self._output = output

    def events(self) -> list[journal.Event]:
        """The journal so far, on the machine's monotonic clock."""
        self._spool.seek(0)
        return journal.parse(line for line in self._spool if line.endswith(b"\n"))

    def read_journal(self, offset: int = 0) -> bytes:
        """The owner reads the file itself, from any thread, so this costs the lab nothing."""
        written = self.peek(offset, os.fstat(self._spool.fileno()).st_size - offset)
        return written[: written.rfind(b"\n") + 1]

    def peek(self, offset: int, most_bytes: int) -> bytes:
        """Part of the journal as it is written, from any thread, at no cost to the lab."""
        return os.pread(self._spool.fileno(), most_bytes, offset)

    def _why_gone(self) -> str:
        said = "" if self._output.closed else last_words(self._output)
        return said or super()._why_gone()


@contextmanager
def open_lab(
    fabric: Fabric,
    tcp: Tcp | None = None,
    backend: BackendChoice = NETNS,
    name: str | None = None,
    expected: Mapping[str, str] | None = None,
) -> Iterator[OwnedLab]:
    """Bring a fabric up. Nothing of it outlives the block, or this process.

    The modules of the programs that are `expected`, by name, start loading in the meantime.
    """
    if sys.platform != "linux":
        raise MachineError("a lab needs Linux; run it in a Linux virtual machine")
    selection.require(backend)
    with ExitStack() as stack:
        spool, output = stack.enter_context(memory_file()), stack.enter_context(memory_file())
        name, identity = name or secrets.token_hex(6), secrets.token_hex(6)
        with control.listen(name) as listener, _appender(spool) as appender:
            lab = OwnedLab(name, spool, output)
            stack.callback(lab.close)
            fds = (listener.fileno(), appender.fileno())
            keeper = subprocess.Popen(
                python_command("testbed.lab.sandbox", identity, backend.kind, os.getpid(), *fds),
                env=python_environment(),
                pass_fds=fds,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C is for the caller, which then ends the lab
            )
            stack.callback(_end, keeper)
        for program in (expected or {}).items():
            lab._call("summon", *program)
        takes_s = _BUILD_S_PER_LINK * len(fabric.links)
        light = len(fabric.links) > limits.EMULATED_LINKS
        lab.mechanisms = lab._call("build", fabric, tcp or Tcp(), backend, light, takes_s=takes_s)
        yield lab


def _appender(spool: IO[bytes]) -> IO[bytes]:
    """The same file, opened so that it cannot be read, and so that writers cannot collide."""
    return os.fdopen(os.open(f"/proc/self/fd/{spool.fileno()}", os.O_WRONLY | os.O_APPEND), "ab")


def _end(keeper: subprocess.Popen[bytes]) -> None:
    with suppress(subprocess.TimeoutExpired):
        keeper.communicate(b"\n", timeout=_ANSWER_WITHIN_S)
    keeper.kill()
