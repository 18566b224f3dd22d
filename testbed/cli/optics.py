"""`testbed optics`"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING

import click

from testbed.cli.output import ExitStatus, json_option, print_columns, print_json
from testbed.errors import InputError, did_you_mean, printable, quote
from testbed.text.tables import align_columns
from testbed.text.wording import counted

if TYPE_CHECKING:
    from testbed.health.optics.baselines import StoredReading
    from testbed.health.optics.grades import Grade
    from testbed.health.optics.port_checks import JudgedPort, Port

_DEFAULT_DB = Path("optics.db")
_MAX_REASONS_SHOWN = 6

files_argument = click.argument("files", metavar="FILE...", nargs=-1, required=True)
db_option = click.option(
    "--db",
    type=Path,
    default=_DEFAULT_DB,
    envvar="TESTBED_OPTICS_DB",
    metavar="PATH",
    help=f"The baselines.  [default: $TESTBED_OPTICS_DB, or {_DEFAULT_DB}]",
)


@click.group("optics")
def command() -> None:
    """Judge optical modules by their readings and their history."""


@command.command()
@files_argument
@db_option
@click.option("--one-device", is_flag=True, help="The modules of all the files are neighbours.")
@click.option(
    "--fail-on",
    type=click.Choice(["unknown", "watch", "replace"]),
    help="Exit with 1 if a port has this verdict, or one listed after it.",
)
@json_option
def check(
    files: tuple[str, ...], db: Path, one_device: bool, fail_on: Grade | None, as_json: bool
) -> None:
    """Say of each port: healthy, watch, replace or unknown, and why.

    FILE is the output of `ethtool -m` or `mlxlink -m -c`, or the transceiver readings of SONiC,
    EOS, Junos, NX-OS or IOS; - is standard input. A missing reading is unknown, never healthy.
    """
    from testbed.health.optics import port_checks, render
    from testbed.health.optics.baselines import open_baselines
    from testbed.health.optics.grades import SEVERITY

    ports = port_checks.read_ports(files, one_device=one_device)
    with open_baselines(db) as baselines:
        judged_ports = [port_checks.check(port, baselines) for port in ports]
    if db != _DEFAULT_DB and not db.exists():
        click.echo(f"{printable(str(db))} does not exist, so no module has a day one", err=True)
    _warn_of_shared_serials(ports)
    counts = Counter(judged.judgement.verdict for judged in judged_ports)
    if as_json:
        verdicts = {verdict: counts[verdict] for verdict in SEVERITY}
        print_json({"ports": list(map(render.describe, judged_ports)), "verdicts": verdicts})
    else:
        for file, group in groupby(judged_ports, lambda judged: judged.port.file):
            _print_file(file, list(group))
        totals = (f"{counts[verdict]:,} {verdict}" for verdict in SEVERITY if counts[verdict])
        click.echo(f"{counted(len(judged_ports), 'port')}: {', '.join(totals)}")
    if fail_on and max(SEVERITY[verdict] for verdict in counts) >= SEVERITY[fail_on]:
        sys.exit(ExitStatus.EXPECTATION_FAILED)


@command.command()
@files_argument
@db_option
@click.option("--reset", is_flag=True, help="Make these readings their modules' new day one.")
@json_option
def baseline(files: tuple[str, ...], db: Path, reset: bool, as_json: bool) -> None:
    """Store readings by serial and lane. A module's first is its day one.

    FILE is as for `check`. Later readings are added to the module's history.
    """
    from testbed.health.optics import port_checks, render
    from testbed.health.optics.baselines import open_baselines

    ports = port_checks.read_ports(files)
    if all(map(port_checks.why_not_stored, ports)):
        file, reading = ports[0].file, ports[0].reading
        why = f"{file}: nothing to store: {reading.port}: {port_checks.why_not_stored(ports[0])}"
        if reading.format == "eos" and not reading.serial:
            why += "; `show interfaces transceiver | json` has serials"
        raise InputError(printable(why))
    with open_baselines(db, write=True) as baselines:
        results = list(port_checks.store(ports, baselines, reset=reset))
    _warn_of_shared_serials(ports)
    if as_json:
        described = [render.describe(item.judged) | {"outcome": item.action} for item in results]
        print_json({"db": str(db), "ports": described})
        return
    rows = [(*_port_columns(item.judged), item.action) for item in results]
    print_columns([("port", "serial", "verdict", "reading"), *rows])
    kept = sum(item.is_stored for item in results)
    click.echo(f"{printable(str(db))} has {kept:,} of {counted(len(results), 'reading')}")


@command.command()
@click.argument("serial", required=False)
@db_option
@json_option
def history(serial: str | None, db: Path, as_json: bool) -> None:
    """List the modules that have a baseline, or show one's readings."""
    from testbed.health.optics import render
    from testbed.health.optics.baselines import open_baselines

    with open_baselines(db) as baselines:
        if not (serials := baselines.serials()):
            raise InputError(f"{quote(db)} has no baselines; `testbed optics baseline` stores them")
        if serial is not None and serial not in serials:
            raise InputError(f"{quote(db)} has no {quote(serial)}; {did_you_mean(serial, serials)}")
        modules = {item: baselines.entries(item) for item in ([serial] if serial else serials)}
    if as_json:
        described = [
            {"serial": item, "history": list(map(render.describe_stored, entries))}
            for item, entries in modules.items()
        ]
        print_json({"modules": described})
    elif serial:
        rows = [
            (
                *_stored_columns(item),
                render.summarise(item.reading) + " (day one)" * item.is_day_one,
            )
            for item in modules[serial]
        ]
        print_columns([("stored", "port", "verdict", "readings"), *rows])
    else:
        rows = [
            (printable(item), f"{len(entries):,}", *_stored_columns(entries[-1]))
            for item, entries in modules.items()
        ]
        print_columns([("serial", "readings", "last stored", "port", "verdict"), *rows])


def _warn_of_shared_serials(ports: Sequence[Port]) -> None:
    from testbed.health.optics import port_checks

    for serial, holders in port_checks.shared_serials(ports).items():
        where = " and ".join(f"{_port_name(item)} in {item.file}" for item in holders[:2])
        among = f", among {len(holders):,} ports" * (len(holders) > 2)
        warning = f"warning: serial {serial} is on {where}{among}; they are taken for one module"
        click.echo(printable(warning), err=True)


def _print_file(file: str, judged_ports: Sequence[JudgedPort]) -> None:
    from testbed.health.optics import render

    click.echo(printable(file))
    rows = [(*_port_columns(item), render.summarise(item.port.reading)) for item in judged_ports]
    for line, judged in zip(align_columns(rows), judged_ports, strict=True):
        click.echo(f"  {line}")
        reasons = judged.judgement.reasons
        for reason in reasons[:_MAX_REASONS_SHOWN]:
            click.echo(f"    {reason.verdict}: {printable(reason.text)}")
        if more := len(reasons[_MAX_REASONS_SHOWN:]):
            click.echo(f"    and {more} more; --json has them all")
    for line in render.not_judged(judged_ports):
        click.echo(fill(f"  {line}", 100, subsequent_indent="    ", break_on_hyphens=False))
    click.echo()


def _port_columns(judged: JudgedPort) -> tuple[str, ...]:
    """The port, serial and verdict columns of a judged port."""
    serial = judged.port.reading.serial or "-"
    return _port_name(judged.port), printable(serial), judged.judgement.verdict


def _port_name(port: Port) -> str:
    return printable(":".join(filter(None, (port.reading.device, port.reading.port))))[:80]


def _stored_columns(entry: StoredReading) -> tuple[str, ...]:
    """The time, port and verdict columns of a stored reading."""
    return tuple(map(printable, (entry.stored_at, entry.reading.port, entry.verdict)))
