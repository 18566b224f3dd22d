"""Exit statuses, options and printing that the commands share. Data goes to stdout."""

import json
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

import click

from testbed.errors import InputError, quote
from testbed.text.tables import align_columns


class ExitStatus(IntEnum):
    DONE = 0
    EXPECTATION_FAILED = 1
    BAD_INPUT = 2
    MACHINE_FAILED = 3
    NOT_JUDGED = 4
    INTERRUPTED = 130


STATUS_OF = {
    "pass": ExitStatus.DONE,
    "fail": ExitStatus.EXPECTATION_FAILED,
    "inconclusive": ExitStatus.NOT_JUDGED,
    "error": ExitStatus.MACHINE_FAILED,
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change one value, as in workload.engine=gloo. May be repeated.",
)
lab_option = click.option(
    "--lab",
    "lab_name",
    metavar="NAME",
    help="Which lab.  [default: this shell's, or your only one]",
)
backend_option = click.option(
    "--backend",
    type=click.Choice(["netns", "mininet", "docker"]),
    default="netns",
    show_default=True,
    help="What runs the nodes.",
)
campaign_backend_option = click.option(
    "--backend",
    type=click.Choice(["netns", "mininet", "docker", "sim"]),
    default="netns",
    show_default=True,
    help="What runs the nodes. sim runs them in virtual time.",
)
image_option = click.option("--image", metavar="IMAGE", help="For docker: what the hosts run.")


def warn_of_skipped(skipped: Sequence[str]) -> None:
    """Report what an import left out of a fabric, with one line on stderr for each reason."""
    by_reason: dict[str, list[str]] = {}
    for what in skipped:
        by_reason.setdefault(what.rpartition(": ")[2], []).append(what)
    for first, *rest in by_reason.values():
        click.echo(f"left out: {first}" + f" (and {len(rest):,} more)" * bool(rest), err=True)


def print_json(data: object) -> None:
    """Print `data` as JSON. Infinity and NaN become null, because JSON has neither."""
    click.echo(json.dumps(json.loads(json.dumps(data), parse_constant=lambda _: None), indent=2))


def write_new(path: Path, text: str, *, force: bool) -> None:
    try:
        with path.open("w" if force else "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{quote(path)} exists; add --force to overwrite it") from None
    except OSError as error:
        raise InputError(f"{quote(path)} cannot be written: {error.strerror}") from None


def print_columns(rows: Sequence[Sequence[object]], indent: str = "") -> None:
    for line in align_columns(rows):
        click.echo(indent + line)
