"""A command on a node, from the supervisor's side: the other end of `testbed.lab.command`."""

import signal
import threading
from contextlib import suppress

from testbed.lab.backends import Process
from testbed.lab.control import Channel


def attend(channel: Channel, process: Process) -> int:
    """Pass signals on until the command ends. If its owner goes first, it is killed."""
    threading.Thread(target=_pass_signals, args=(channel, process), daemon=True).start()
    return process.wait()


def _pass_signals(channel: Channel, process: Process) -> None:
    with channel, suppress(EOFError, OSError):
        while True:
            process.send_signal(channel.recv())
    process.send_signal(signal.SIGKILL)
