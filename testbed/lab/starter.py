"""The starter: a process outside any lab, from which labs are forked. Its side is `sandbox`.

A run keeps one starter for all its labs, so their modules are imported once, while no lab is up.
It ends with the block that keeps it, or with the caller. Its labs then end too.
"""

import os
import socket
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from typing import IO

from testbed.runtime import fork_server
from testbed.runtime.child import last_output
from testbed.runtime.environment import memory_file, python_command, python_environment

_SANDBOX = "testbed.lab.sandbox"
_SUPERVISOR_MODULES = (
    "testbed.lab.supervisor",
    "testbed.dataplane.backends.netns",
    "testbed.dataplane.network",
    "testbed.inject.assembly",
    "testbed.runtime.kept_files",
    "testbed.transport.selection",
)
_END_WITHIN_S = 60
_EXITS_WITHIN_S = 0.1  # of closing its sockets


class Starter:
    """Its process starts when it is first needed, and again if it has ended.

    It also starts again if the caller has changed what a lab inherits and cannot be sent.
    """

    def __init__(self, *, is_kept: bool) -> None:
        self._is_kept = is_kept
        self._process: subprocess.Popen[bytes] | None = None
        self._inherited: tuple[object, ...] = ()
        self._labs = 0

    @property
    def is_outdated_and_busy(self) -> bool:
        """It should start again for the next lab, but that would end the labs that it has."""
        return self._labs > 0 and self._inherited != _inherited_now()

    def warm_up(self, modules: Iterable[str]) -> None:
        """Start the process, if need be. It imports these modules while the caller goes on."""
        is_running = self._process is not None and self._process.poll() is None
        if is_running and (self._labs or self._inherited == _inherited_now()):
            return
        self.close()
        self._inherited, self._output = _inherited_now(), memory_file()
        self._server, theirs = fork_server.socket_pair()
        with theirs:
            self._process = subprocess.Popen(
                python_command(_SANDBOX, os.getpid(), theirs.fileno(), *self._imports(modules)),
                env=python_environment(),
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                start_new_session=True,  # Ctrl-C is for the caller, which then ends the lab
            )

    @contextmanager
    def sandbox(
        self,
        arguments: Sequence[str],
        descriptors: Sequence[int],
        output: IO[bytes],
        modules: Sequence[str],
    ) -> Iterator[None]:
        """Fork a lab's sandbox, which is gone when the block ends."""
        self.warm_up(modules)
        directory = ""
        with suppress(FileNotFoundError):
            directory = os.getcwd()  # noqa: PTH109
        argv = (_SANDBOX, directory, *arguments)
        request = fork_server.Request(argv, python_environment(), self._imports(modules))
        stop, theirs = socket.socketpair()
        with stop:
            with theirs:
                fds = (theirs.fileno(), *descriptors)
                shim = fork_server.Fork(self._server, request, output.fileno(), fds)
            self._labs += 1
            try:
                yield
            finally:
                self._labs -= 1
                stop.shutdown(socket.SHUT_WR)  # a fork of the caller may hold it open
                shim.wait(_END_WITHIN_S)
                shim.kill()

    def last_output(self) -> str:
        """Why the process failed, if it has."""
        with suppress(subprocess.TimeoutExpired):
            if self._process and self._process.wait(_EXITS_WITHIN_S) > 0:
                return last_output(self._output)
        return ""

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()
            self._server.close()
            self._output.close()

    def _imports(self, modules: Iterable[str]) -> tuple[str, ...]:
        """A single lab is up sooner if each of its processes does its own imports, all at once."""
        return (*_SUPERVISOR_MODULES, *modules) if self._is_kept else ()


def _inherited_now() -> tuple[object, ...]:
    scheduling = os.sched_getscheduler(0), os.getpriority(os.PRIO_PROCESS, 0)
    return python_environment()["PYTHONPATH"], os.geteuid(), os.sched_getaffinity(0), scheduling


_kept: ContextVar[Starter | None] = ContextVar("starter", default=None)


@contextmanager
def kept() -> Iterator[Starter]:
    """Fork all the labs that this thread opens in the block from one starter."""
    if outer := _kept.get():
        yield outer
        return
    with closing(Starter(is_kept=True)) as starter:
        _kept.set(starter)
        try:
            yield starter
        finally:
            _kept.set(None)


@contextmanager
def for_one_lab() -> Iterator[Starter]:
    """The starter that is kept, or else a new one."""
    if (starter := _kept.get()) and not starter.is_outdated_and_busy:
        yield starter
    else:
        with closing(Starter(is_kept=False)) as starter:
            yield starter
