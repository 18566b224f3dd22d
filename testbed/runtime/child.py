"""The supervisor's handle on a program inside a lab. The other side is `testbed.runtime.program`.

If the program fails, the error quotes the last of its output.
"""

import os
import re
import socket
import tempfile
from multiprocessing.connection import Connection
from typing import IO, Any

from testbed.errors import MachineError, printable
from testbed.runtime.fork_server import Fork, Request
from testbed.runtime.mechanisms import Mechanisms

_FINISH_WITHIN_S = 10
_MAX_LINES = 12


class Child:
    def __init__(self, name: str, module: str, server: socket.socket, journal_fd: int) -> None:
        """Have the lab's fork server start the process, which then waits for its settings."""
        self._name = name
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts as long as the lab
        ours, theirs = socket.socketpair()
        with theirs:
            request, fds = Request([module], dict(os.environ)), (theirs.fileno(), journal_fd)
            self._process = Fork(server, request, self._output.fileno(), fds)
        self._control: Connection[Any, Any] = Connection(ours.detach())

    def wait_ready(self, timeout_s: float) -> Mechanisms:
        """Wait for the program to say that it is ready, and return the mechanisms it uses."""
        if not self._control.poll(timeout_s):
            raise self._failure(f"not ready after {timeout_s:g} s")
        try:
            mechanisms: Mechanisms = self._control.recv()
        except (EOFError, ConnectionError):
            self.stop()
            raise self._failure("ended before it was ready") from None
        return mechanisms

    def tell(self, message: object) -> None:
        try:
            self._control.send(message)
        except OSError:
            raise self._failure("ended early") from None

    def verify(self) -> None:
        """Raise if the program has ended."""
        if (status := self._process.wait(0)) is not None:
            raise self._failure(f"ended with status {status}")

    def stop(self) -> None:
        """Ask the program to finish, wait for it, and raise if it failed."""
        self._control.close()
        if (status := self._process.wait(_FINISH_WITHIN_S)) is None:
            self._process.kill()
            raise self._failure("did not stop when asked")
        if status:
            raise self._failure(f"ended with status {status}")

    def _failure(self, what: str) -> MachineError:
        return MachineError(f"{self._name}: {last_output(self._output) or what}")


def last_output(output: IO[bytes]) -> str:
    """The end of a process's output: a traceback's final line, or else the last few lines."""
    output.seek(max(0, output.seek(0, 2) - 4096))
    text = output.read().decode(errors="replace")
    lines = [printable(line.strip()) for line in text.splitlines() if re.search(r"\w", line)]
    return " ".join(lines[-1 if "Traceback" in text else -_MAX_LINES :])
