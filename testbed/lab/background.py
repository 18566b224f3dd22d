"""A command on a node whose output is collected in memory, so that it never blocks on a pipe."""

import os
import select
import subprocess
import threading
from contextlib import ExitStack, suppress
from typing import Self

from testbed.dataplane.backends import Launch
from testbed.errors import MachineError, printable
from testbed.lab.command import Command
from testbed.runtime.environment import memory_file

_READ_BYTES = 1 << 20


class _Output:
    """A pipe that a thread drains until its last writer has gone, so that no writer blocks."""

    def __init__(self) -> None:
        self._fd, self.write_fd = os.pipe()
        os.set_blocking(self._fd, False)
        self._data, self._lock = bytearray(), threading.Lock()
        self._open = self._collecting = True
        threading.Thread(target=self._drain, daemon=True).start()

    def text(self) -> str:
        self._read_available()
        return self._data.decode(errors="replace")

    def close(self) -> None:
        """Stop collecting. Later output is still read, and is discarded."""
        self._read_available()
        self._collecting = False

    def _drain(self) -> None:
        readable = select.poll()
        readable.register(self._fd, select.POLLIN)
        while self._open and readable.poll():
            self._read_available()
        os.close(self._fd)

    def _read_available(self) -> None:
        with self._lock, suppress(BlockingIOError):
            if self._open:
                self._open = bool(data := os.read(self._fd, _READ_BYTES))
                self._data += data * self._collecting


class Background:
    """A running command. Closing this kills the command, and keeps its output until then."""

    def __init__(self, lab: str, node: str, launch: Launch, stdin: str = "") -> None:
        self._node, self._argv = node, list(launch.command)
        self._outputs = _Output(), _Output()
        with memory_file() as stdin_file, ExitStack() as write_ends:
            for output in self._outputs:
                write_ends.callback(os.close, output.write_fd)
            os.pwrite(stdin_file.fileno(), stdin.encode(), 0)
            stdio = [stdin_file.fileno(), *(output.write_fd for output in self._outputs)]
            self._command = Command(lab, node, launch, stdio)

    @property
    def stdout(self) -> str:
        """What the command has printed so far."""
        return self._outputs[0].text()

    @property
    def stderr(self) -> str:
        return self._outputs[1].text()

    def poll(self) -> int | None:
        """The exit status, or 128 plus the number of a fatal signal. None while it still runs."""
        return self._command.wait(0)

    def send_signal(self, number: int) -> None:
        self._command.send_signal(number)

    def finish(self, timeout_s: float = 30) -> subprocess.CompletedProcess[str]:
        """Wait for the command to end, and close it."""
        with self:
            if (status := self._command.wait(timeout_s)) is None:
                name = printable(self._argv[0])
                raise MachineError(f"{name} ran on {self._node} for over {timeout_s:g} s")
            return subprocess.CompletedProcess(self._argv, status, self.stdout, self.stderr)

    def close(self) -> None:
        self._command.close()
        for output in self._outputs:
            output.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
