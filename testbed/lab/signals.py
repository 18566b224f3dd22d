"""Forwards a client's signals to its command on a node: the other end of `testbed.lab.command`."""

import signal
import threading
from collections.abc import Callable
from contextlib import suppress

from testbed.dataplane.backends import Process
from testbed.lab.control import Channel

_TERMINATING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def wait_forwarding_signals(
    channel: Channel, process: Process, is_stopped: Callable[[], bool]
) -> int:
    """Return the command's exit status. Until then, forward the signals that the client sends.

    The command is killed if the client goes away. It is also killed if it is sent a terminating
    signal while its node is stopped, since a stopped process could not act on that signal.
    """

    def forward() -> None:
        with channel, suppress(EOFError, OSError):
            while not ((number := channel.recv()) in _TERMINATING and is_stopped()):
                process.send_signal(number)
        process.send_signal(signal.SIGKILL)

    threading.Thread(target=forward, daemon=True).start()
    return process.wait()
