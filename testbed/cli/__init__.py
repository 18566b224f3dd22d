"""The `testbed` command, with one module for each subcommand.

A subcommand only parses, calls and prints. It imports the rest of the package when it runs, so
that `--help` is quick.
"""

import signal
import sys
from typing import NoReturn

import click

from testbed import __version__
from testbed.cli import (
    bench,
    capture,
    check,
    diagnose,
    doctor,
    execute,
    fleet,
    heal,
    hunt,
    incident,
    init,
    inject,
    lab,
    listing,
    metrics,
    optics,
    paths,
    plan,
    report,
    run,
    schema,
    status,
    topo,
    trace,
    tune,
)
from testbed.cli.output import ExitStatus
from testbed.errors import InputError, MachineError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="flap-testbed")
def testbed() -> None:
    """Flap links under a real all-reduce on an emulated GPU fabric, and compare detectors.

    Start with `testbed run demo`.
    """


for verb in (bench, check, doctor, init, listing, plan, report, run, schema, topo, trace):
    testbed.add_command(verb.command)
for verb in (tune, hunt, incident, paths):
    testbed.add_command(verb.command)
for verb in (lab, execute, inject, heal, status, capture, fleet, diagnose, metrics, optics):
    testbed.add_command(verb.command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        testbed.main(prog_name="testbed", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(ExitStatus.BAD_INPUT)
    except click.Abort:
        _fail("interrupted", ExitStatus.INTERRUPTED)
    except InputError as error:
        _fail(str(error), ExitStatus.BAD_INPUT)
    except MachineError as error:
        _fail(str(error), ExitStatus.MACHINE_FAILED)


def _fail(message: str, status: ExitStatus) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(status)
