"""A client's handle on a command on a node. The command is killed if the handle is closed.

That includes the client's own exit. The supervisor's side is `testbed.lab.signals`.
"""

import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from testbed.dataplane.backends import Launch
from testbed.errors import InputError, MachineError
from testbed.lab import control


def caller_context() -> tuple[dict[str, str], str | None]:
    """This process's environment and working directory, if that still exists, for a `Launch`."""
    try:
        return dict(os.environ), str(Path.cwd())
    except FileNotFoundError:
        return dict(os.environ), None


class Command:
    def __init__(self, lab: str, node: str, launch: Launch, stdio: Sequence[int]) -> None:
        if not launch.command or any("\0" in word for word in launch.command):
            raise InputError("a command needs at least one word, and may hold no zero byte")
        self._channel = control.connect(lab)
        self._status: int | None = None
        try:
            self._channel.send(control.RunCommand(node, launch))
            control.send_descriptors(self._channel, stdio)
            self._receive_status()
        except BaseException:
            self.close()
            raise

    def wait(self, timeout_s: float | None = None) -> int | None:
        """The exit status, or 128 plus the number of a fatal signal. None while it still runs."""
        if self._status is None and self._channel.closed:
            return 128 + signal.SIGKILL
        if self._status is None and self._channel.poll(timeout_s):
            self._status = self._receive_status()
        return self._status

    def send_signal(self, number: int) -> None:
        with suppress(OSError):  # the command has ended
            self._channel.send(int(number))

    def fileno(self) -> int:
        """A descriptor that becomes readable when the command ends."""
        return self._channel.fileno()

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _receive_status(self) -> int | None:
        try:
            reply: int | Exception | None = self._channel.recv()
        except (EOFError, OSError):
            raise MachineError("the lab has ended") from None
        if isinstance(reply, Exception):
            raise reply
        return reply
