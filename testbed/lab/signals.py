"""A command on a node, from the supervisor's side: the other end of `testbed.lab.command`."""

import signal
import threading
from collections.abc import Callable
from contextlib import suppress

from testbed.dataplane.backends import Process
from testbed.lab.control import Channel

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def attend(channel: Channel, process: Process, is_stopped: Callable[[], bool]) -> int:
    """Pass signals on until the command ends. If its owner goes first, it is killed.

    So it is if it is asked to end while its node is stopped, since it could not hear that.
    """

    def pass_signals() -> None:
        with channel, suppress(EOFError, OSError):
            while not ((number := channel.recv()) in _ENDINGS and is_stopped()):
                process.send_signal(number)
        process.send_signal(signal.SIGKILL)

    threading.Thread(target=pass_signals, daemon=True).start()
    return process.wait()
