"""`testbed exec`"""

import os
import signal
import sys

import click

from testbed.cli.output import lab_option


@click.command("exec", context_settings={"allow_interspersed_args": False})
@lab_option
@click.argument("node")
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND]")
def command(node: str, words: tuple[str, ...], lab_name: str | None) -> None:
    """Run a command, or a shell, on a node of a live lab. The exit status is the command's."""
    from testbed.cli.terminal import run_on_terminal
    from testbed.dataplane.backends import Launch
    from testbed.lab import directory
    from testbed.lab.command import Command, caller_context

    lab, words = directory.find(lab_name), words[words[:1] == ("--",) :]
    shell = ("sh", "-c", "command -v bash >/dev/null && exec bash; exec sh")
    launch = Launch(words or shell, *caller_context())
    if _has_terminal():
        sys.exit(run_on_terminal(lab, node, launch))
    with Command(lab, node, launch, (0, 1, 2)) as running:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            signal.signal(number, lambda number, _: running.send_signal(number))
        sys.exit(running.wait())


def _has_terminal() -> bool:
    """Whether this process is in a terminal's foreground, with no stream redirected."""
    try:
        return all(os.tcgetpgrp(fd) == os.getpgrp() for fd in (0, 1, 2))
    except OSError:
        return False
