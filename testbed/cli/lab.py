"""`testbed lab`"""

import os
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

import click

from testbed.cli.metrics import metrics_option
from testbed.cli.output import backend_option, image_option, warn_of_skipped
from testbed.errors import InputError, printable, quote
from testbed.spec.responses import RESPONSE_KINDS
from testbed.text.wording import counted

_WELCOME = """\
  testbed exec {host} -- ping {other}
  testbed inject {fault}
  testbed status
  testbed heal
These work from your other terminals too. Leaving this shell ends the lab."""


@click.command("lab")
@click.argument("topology")
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="[-- COMMAND]")
@click.option("--detector", default="none", show_default=True, help="As written in a campaign.")
@click.option(
    "--response", default="reroute", show_default=True, help=f"One of {', '.join(RESPONSE_KINDS)}."
)
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="As in hosts=8.")
@metrics_option
@backend_option
@image_option
@click.option("--name", help="A name for the lab, by which --lab finds it.")
def command(
    topology: str, words: tuple[str, ...], settings: tuple[str, ...], **options: Any
) -> None:
    """Bring a fabric up, for a shell or for one command.

    TOPOLOGY is a library name, a file, or inline YAML. The exit status is the command's.
    """
    from testbed.lab.directory import VARIABLE
    from testbed.live.opening import open_lab

    changes = dict(map(_parse_setting, settings))
    with open_lab(topology, settings=changes, must_converge=bool(words), **options) as lab:
        warn_of_skipped(lab.fabric.skipped)
        for note in lab.notes:
            click.echo(printable(note), err=True)
        if lab.metrics_url:
            click.echo(f"Metrics are at {lab.metrics_url}", err=True)
        if not words:
            fabric, (host, other, *_) = lab.fabric, lab.fabric.hosts
            sizes = f"{counted(len(fabric.hosts), 'host')}, {counted(len(fabric.links), 'link')}"
            fault = f"""'{{kind: fail, link: "{fabric.ports[host][0].link.name}"}}'"""
            click.echo(f"Lab {lab.name} is up: {sizes}, detector {lab.detector}. Try:", err=True)
            click.echo(_WELCOME.format(host=host, other=other, fault=fault), err=True)
        environment = os.environ | {VARIABLE: lab.name, "PATH": _path_to_this_testbed()}
        status = _run(words or (os.environ.get("SHELL") or "/bin/sh",), environment)
    if not words:
        click.echo(f"Lab {lab.name} has ended.", err=True)
    sys.exit(status)


def _path_to_this_testbed() -> str:
    """A PATH on which `testbed` is this program.

    The user may have started it by its full path, with another `testbed`, or none, on their PATH.
    """
    path, scripts = os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")
    found = shutil.which("testbed", path=path)
    is_this_one = found and Path(found).resolve() == Path(scripts, "testbed").resolve()
    return path if is_this_one else os.pathsep.join([scripts, path])


def _parse_setting(setting: str) -> tuple[str, str]:
    key, equals, value = setting.partition("=")
    if not equals:
        raise InputError(f"--set {quote(setting)}: write it as KEY=VALUE, as in hosts=8")
    return key, value


def _run(words: tuple[str, ...], environment: dict[str, str]) -> int:
    """Run the user's command. Ctrl-C is left to it, and SIGTERM or SIGHUP sends it SIGHUP."""
    try:
        process = subprocess.Popen(words, env=environment)
    except OSError as error:
        click.echo(f"{printable(words[0])}: {error.strerror}", err=True)
        return 127 if isinstance(error, FileNotFoundError) else 126
    for number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: process.send_signal(signal.SIGHUP))
    return status if (status := process.wait()) >= 0 else 128 - status
