"""A command on a node whose output is kept for its owner to read."""

import os
import select
import subprocess
import threading
from contextlib import ExitStack, suppress
from typing import IO, Self

from testbed.dataplane.backends import Launch
from testbed.errors import MachineError, printable
from testbed.lab.command import Command

_WHOLE_PIPE = 1 << 20


def memory_file() -> IO[bytes]:
    return os.fdopen(os.memfd_create("testbed"), "r+b")


class _Output:
    """A pipe that is read until its last writer has gone, so that none is ever held up."""

    def __init__(self) -> None:
        self._fd, self.inlet = os.pipe()
        os.set_blocking(self._fd, False)
        self._data, self._lock = bytearray(), threading.Lock()
        self._open = self._wanted = True
        threading.Thread(target=self._drain, daemon=True).start()

    def text(self) -> str:
        self._pull()
        return self._data.decode(errors="replace")

    def close(self) -> None:
        """What comes later is thrown away."""
        self._pull()
        self._wanted = False

    def _drain(self) -> None:
        readable = select.poll()
        readable.register(self._fd, select.POLLIN)
        while self._open and readable.poll():
            self._pull()
        os.close(self._fd)

    def _pull(self) -> None:
        with self._lock, suppress(BlockingIOError):
            if self._open:
                self._open = bool(data := os.read(self._fd, _WHOLE_PIPE))
                self._data += data * self._wanted


class Background:
    """It is killed when it is closed. Its output until then is kept."""

    def __init__(self, lab: str, node: str, launch: Launch, stdin: str = "") -> None:
        self._node, self._words = node, list(launch.command)
        self._outputs = _Output(), _Output()
        with memory_file() as given, ExitStack() as inlets:
            for output in self._outputs:
                inlets.callback(os.close, output.inlet)
            os.pwrite(given.fileno(), stdin.encode(), 0)
            stdio = [given.fileno(), *(output.inlet for output in self._outputs)]
            self._command = Command(lab, node, launch, stdio)

    @property
    def stdout(self) -> str:
        """So far."""
        return self._outputs[0].text()

    @property
    def stderr(self) -> str:
        return self._outputs[1].text()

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
        self._command.close()
        for output in self._outputs:
            output.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
