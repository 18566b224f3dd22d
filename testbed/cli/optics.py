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

from testbed.cli.output import Status, count, json_option, print_columns, print_json
from testbed.errors import InputError, did_you_mean, printable, quote
from testbed.text.tables import align_columns

if TYPE_CHECKING:
    from testbed.health.optics.baselines import Entry
    from testbed.health.optics.grades import Verdict
    from testbed.health.optics.survey import Finding, Port

_DEFAULT_DB = Path("optics.db")
_MOST_REASONS_SHOWN = 6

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
    files: tuple[str, ...], db: Path, one_device: bool, fail_on: Verdict | None, as_json: bool
) -> None:
    """Say of each port: healthy, watch, replace or unknown, and why.

    FILE is the output of `ethtool -m`, of `mlxlink -m -c`, or of EOS's `show interfaces
    transceiver`; - is standard input. A missing reading is unknown, never healthy.
    """
    from testbed.health.optics import render, survey
    from testbed.health.optics.baselines import open_baselines
    from testbed.health.optics.grades import SEVERITY

    ports = survey.read_ports(files, one_device=one_device)
    with open_baselines(db) as baselines:
        findings = [survey.check(port, baselines) for port in ports]
    if db != _DEFAULT_DB and not db.exists():
        click.echo(f"{printable(str(db))} does not exist, so no module has a day one", err=True)
    _warn_of_shared_serials(ports)
    tally = Counter(finding.judgement.verdict for finding in findings)
    if as_json:
        verdicts = {verdict: tally[verdict] for verdict in SEVERITY}
        print_json({"ports": list(map(render.describe, findings)), "verdicts": verdicts})
    else:
        for file, group in groupby(findings, lambda finding: finding.port.file):
            _print_file(file, list(group))
        totals = (f"{tally[verdict]:,} {verdict}" for verdict in SEVERITY if tally[verdict])
        click.echo(f"{count(len(findings), 'port')}: {', '.join(totals)}")
    if fail_on and max(SEVERITY[verdict] for verdict in tally) >= SEVERITY[fail_on]:
        sys.exit(Status.EXPECTATION_FAILED)


@command.command()
@files_argument
@db_option
@click.option("--reset", is_flag=True, help="Make these readings their modules' new day one.")
@json_option
def baseline(files: tuple[str, ...], db: Path, reset: bool, as_json: bool) -> None:
    """Store readings by serial and lane. A module's first is its day one.

    FILE is as for `check`. Later readings are added to the module's history.
    """
    from testbed.health.optics import render, survey
    from testbed.health.optics.baselines import open_baselines

    ports = survey.read_ports(files)
    if all(map(survey.why_not_stored, ports)):
        file, reading = ports[0].file, ports[0].reading
        why = f"{file}: nothing to store: {reading.port}: {survey.why_not_stored(ports[0])}"
        if reading.format == "eos" and not reading.serial:
            why += "; `show interfaces transceiver | json` has serials"
        raise InputError(printable(why))
    with open_baselines(db, write=True) as baselines:
        filings = list(survey.store(ports, baselines, reset=reset))
    _warn_of_shared_serials(ports)
    if as_json:
        described = [render.describe(it.finding) | {"outcome": it.outcome} for it in filings]
        print_json({"db": str(db), "ports": described})
        return
    rows = [(*_identity(it.finding), it.outcome) for it in filings]
    print_columns([("port", "serial", "verdict", "reading"), *rows])
    kept = sum(it.is_kept for it in filings)
    click.echo(f"{printable(str(db))} has {kept:,} of {count(len(filings), 'reading')}")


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
        modules = {it: baselines.entries(it) for it in ([serial] if serial else serials)}
    if as_json:
        described = [
            {"serial": it, "history": list(map(render.describe_entry, entries))}
            for it, entries in modules.items()
        ]
        print_json({"modules": described})
    elif serial:
        rows = [
            (*_sighting(it), render.digest(it.reading) + " (day one)" * it.is_day_one)
            for it in modules[serial]
        ]
        print_columns([("stored", "port", "verdict", "readings"), *rows])
    else:
        rows = [
            (printable(it), f"{len(all_):,}", *_sighting(all_[-1])) for it, all_ in modules.items()
        ]
        print_columns([("serial", "readings", "last stored", "port", "verdict"), *rows])


def _warn_of_shared_serials(ports: Sequence[Port]) -> None:
    from testbed.health.optics import survey

    for serial, bearers in survey.shared_serials(ports).items():
        where = " and ".join(f"{_name(it)} in {it.file}" for it in bearers[:2])
        among = f", among {len(bearers):,} ports" * (len(bearers) > 2)
        warning = f"warning: serial {serial} is on {where}{among}; they are taken for one module"
        click.echo(printable(warning), err=True)


def _print_file(file: str, findings: Sequence[Finding]) -> None:
    from testbed.health.optics import render

    click.echo(printable(file))
    rows = [(*_identity(it), render.digest(it.port.reading)) for it in findings]
    for line, finding in zip(align_columns(rows), findings, strict=True):
        click.echo(f"  {line}")
        reasons = finding.judgement.reasons
        for reason in reasons[:_MOST_REASONS_SHOWN]:
            click.echo(f"    {reason.verdict}: {printable(reason.text)}")
        if more := len(reasons[_MOST_REASONS_SHOWN:]):
            click.echo(f"    and {more} more; --json has them all")
    for line in render.not_judged(findings):
        click.echo(fill(f"  {line}", 100, subsequent_indent="    ", break_on_hyphens=False))
    click.echo()


def _identity(finding: Finding) -> tuple[str, ...]:
    serial = finding.port.reading.serial or "-"
    return _name(finding.port), printable(serial), finding.judgement.verdict


def _name(port: Port) -> str:
    return printable(":".join(filter(None, (port.reading.device, port.reading.port))))[:80]


def _sighting(entry: Entry) -> tuple[str, ...]:
    return tuple(map(printable, (entry.stored_at, entry.reading.port, entry.verdict)))
