"""A command on a node whose output is kept for its owner to read."""

import os
import subprocess
from contextlib import ExitStack
from typing import IO, Self

from testbed.errors import MachineError, printable
from testbed.lab.command import Command, Launch


def memory_file() -> IO[bytes]:
    return os.fdopen(os.memfd_create("testbed"), "r+b")


class Background:
    """It is killed when it is closed."""

    def __init__(self, lab: str, node: str, launch: Launch, stdin: str = "") -> None:
        self._node, self._words = node, list(launch.command)
        with ExitStack() as stack:
            self._stdio = [stack.enter_context(memory_file()).fileno() for _ in range(3)]
            os.pwrite(self._stdio[0], stdin.encode(), 0)
            self._command = stack.enter_context(Command(lab, node, launch, self._stdio))
            self._held = stack.pop_all()

    @property
    def stdout(self) -> str:
        """So far."""
        return _text(self._stdio[1])

    @property
    def stderr(self) -> str:
        return _text(self._stdio[2])

    def poll(self) -> int | None:
        """Its exit status, or 128 more than the signal that ended it. None while it runs."""
        return self._command.wait(0)

    def send_signal(self, number: int) -> None:
        self._command.send_signal(number)

    def finish(self, timeout_s: float = 30) -> subprocess.CompletedProcess[str]:
        """Wait for it, and close it."""
        with self:
            if (status := self._command.wait(timeout_s)) is None:
                name = printable(self._words[0])
                raise MachineError(f"{name} ran on {self._node} for over {timeout_s:g} s")
            return subprocess.CompletedProcess(self._words, status, self.stdout, self.stderr)

    def close(self) -> None:
        self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _text(fd: int) -> str:
    return os.pread(fd, os.fstat(fd).st_size, 0).decode(errors="replace")
