"""Runs a command on a node under a pseudo-terminal, connected to the user's terminal."""

import os
import select
import signal
import termios
import tty
from contextlib import ExitStack, suppress
from typing import cast

from testbed.dataplane.backends import Launch
from testbed.lab.command import Command

_CHUNK = 65536


def run_on_terminal(lab: str, node: str, launch: Launch) -> int:
    master, slave = os.openpty()
    saved_mode = termios.tcgetattr(0)
    termios.tcsetattr(slave, termios.TCSANOW, saved_mode)
    termios.tcsetwinsize(master, termios.tcgetwinsize(0))
    with ExitStack() as stack:
        command = stack.enter_context(
            Command(lab, node, launch._replace(terminal=True), [slave] * 3)
        )

        def resize(*_: object) -> None:
            termios.tcsetwinsize(master, termios.tcgetwinsize(0))
            command.send_signal(signal.SIGWINCH)

        signal.signal(signal.SIGWINCH, resize)
        tty.setraw(0, termios.TCSANOW)
        stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, saved_mode)
        _relay(master, command)
        return cast(int, command.wait())


def _relay(master: int, command: Command) -> None:
    """Copy keystrokes in and output out, until the command has ended and its output is shown."""
    os.set_blocking(master, False)
    typed = b""
    while True:
        sources = [master, command.fileno(), *([] if typed else [0])]
        readable, writable, _ = select.select(sources, [master] if typed else [], [])
        if 0 in readable and not (typed := os.read(0, _CHUNK)):
            raise KeyboardInterrupt  # The user's terminal has closed.
        if writable:
            with suppress(BlockingIOError):
                typed = typed[os.write(master, typed) :]
        try:
            shown = os.read(master, _CHUNK)
        except BlockingIOError:
            if command.fileno() in readable:
                return
        else:
            while shown:
                shown = shown[os.write(1, shown) :]
