"""Gives a command on a node a terminal of its own, and joins that to the user's."""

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
    near, far = os.openpty()
    usual = termios.tcgetattr(0)
    termios.tcsetattr(far, termios.TCSANOW, usual)
    termios.tcsetwinsize(near, termios.tcgetwinsize(0))
    with ExitStack() as stack:
        command = stack.enter_context(Command(lab, node, launch._replace(terminal=True), [far] * 3))

        def resize(*_: object) -> None:
            termios.tcsetwinsize(near, termios.tcgetwinsize(0))
            command.send_signal(signal.SIGWINCH)

        signal.signal(signal.SIGWINCH, resize)
        tty.setraw(0, termios.TCSANOW)
        stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, usual)
        _copy(near, command)
        return cast(int, command.wait())


def _copy(near: int, command: Command) -> None:
    """Until the command has ended, and all that it wrote has been shown."""
    os.set_blocking(near, False)
    typed = b""
    while True:
        sources = [near, command.fileno(), *([] if typed else [0])]
        readable, writable, _ = select.select(sources, [near] if typed else [], [])
        if 0 in readable and not (typed := os.read(0, _CHUNK)):
            raise KeyboardInterrupt  # the user's terminal has gone
        if writable:
            with suppress(BlockingIOError):
                typed = typed[os.write(near, typed) :]
        try:
            shown = os.read(near, _CHUNK)
        except BlockingIOError:
            if command.fileno() in readable:
                return
        else:
            while shown:
                shown = shown[os.write(1, shown) :]
