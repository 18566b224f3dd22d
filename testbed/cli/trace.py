"""`testbed trace`"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from testbed.cli.output import json_option, print_columns, print_json, set_option
from testbed.errors import FieldError, InputError, printable
from testbed.text.durations import format_seconds
from testbed.text.wording import counted

if TYPE_CHECKING:
    from testbed.faults.traces.record import FaultRecord, Outage
    from testbed.faults.traces.replay import ReplayPlan
    from testbed.faults.traces.summary import FaultCount, Summary

_MAX_ROWS_SHOWN = 10
_MAX_LINES_SHOWN = 6


@click.group("trace")
def command() -> None:
    """Inspect a record of real faults."""


@command.command()
@click.argument("file", type=Path)
@click.option("--since", metavar="TIME", help="A date and time, or a time after the first fault.")
@click.option("--until", metavar="TIME", help="Likewise.")
@click.option("--causes", multiple=True, metavar="WORD", help="Only these. May be repeated.")
@click.option("--year", type=click.IntRange(1970, 2200), help="In which the log begins.")
@click.option("--zone", metavar="ZONE", help="Of times that name none.  [default: UTC]")
@click.option("--unused", is_flag=True, help="Print only the lines that were not used, and why.")
@click.option("--fit", "only_fit", is_flag=True, help="Print only the fitted `random` source.")
@click.option("--stall-limit", default="5s", show_default=True, help="Divides the fit's classes.")
@click.option(
    "--speedup", type=click.FloatRange(1e-6, 1e9), default=1, help="Multiplies the fit's rate."
)
@json_option
def show(file: Path, unused: bool, only_fit: bool, as_json: bool, **options: Any) -> None:
    """Show a record's rates, durations and repeat offenders, and fit a random source to it.

    FILE is a switch's or a kernel's log, a CSV, or the InfiniteHBD trace.
    """
    from testbed.faults.traces.fit import fit
    from testbed.faults.traces.link_ends import merge_link_ends
    from testbed.faults.traces.read import read_record
    from testbed.faults.traces.summary import summarise
    from testbed.faults.traces.window import select
    from testbed.spec.units import TIME

    try:
        stall_limit_ns = round(TIME.parse(options["stall_limit"]))
    except ValueError as error:
        raise InputError(f"--stall-limit: {error}") from None
    if not options["speedup"] > 0:
        raise InputError("--speedup: must be a number")
    try:
        record = read_record(file, year=options["year"], zone=options["zone"])
        record = select(record, options["since"], options["until"], options["causes"])
    except FieldError as error:
        option = "" if error.path == ("file",) else f"--{error.path[0]}: "
        raise InputError(f"{option}{error}") from None
    ends = merge_link_ends(record)
    record = replace(ends.record, assumptions=(*ends.notes(), *record.assumptions))
    fitted = fit(record, stall_limit_ns, options["speedup"])
    if as_json:
        more = {"merged": ends.merged, "doubtful": ends.doubtful, "fit": fitted}
        print_json(_record_json(record, summarise(record)) | more)
    elif unused:
        _print_unused(file, record)
    elif not only_fit:
        _print_summary(record, summarise(record), fitted)
    elif fitted:
        click.echo("\n".join([*(f"# {note}" for note in ends.notes()), _as_yaml(fitted)]))
    else:
        raise InputError(f"{printable(str(file))}: a fit needs faults, and some time between lines")


@command.command()
@click.argument("campaign")
@set_option
@json_option
def plan(campaign: str, settings: tuple[str, ...], as_json: bool) -> None:
    """Show what a campaign's replays make of each fault in their records.

    CAMPAIGN is a library name or a file. This is for its first seed.
    """
    from testbed.campaign.plan import make_plan
    from testbed.faults.kinds.replay import Replay
    from testbed.faults.traces.replay import replay
    from testbed.spec.load import load_campaign

    planned = make_plan(load_campaign(campaign, settings))
    spec = planned.campaign
    replays = [
        (scenario, source.file, replay(source, planned.fabric, spec.seeds[0], spec.duration))
        for scenario, sources in spec.faults_by_scenario.items()
        for source in sources
        if isinstance(source, Replay)
    ]
    if not replays:
        raise InputError(f"{printable(campaign)} has no fault of kind replay")
    data: list[dict[str, Any]] = [
        {
            "scenario": scenario,
            "file": file,
            "faults": sorted(_replayed_faults(replay_plan), key=itemgetter("line")),
        }
        for scenario, file, replay_plan in replays
    ]
    if as_json:
        print_json({"replays": data})
        return
    for entry in data:
        click.echo(printable(f"{entry['scenario']}: {entry['file']}"))
        rows = [("line", "in the record", "in the trial"), *map(_replay_row, entry["faults"])]
        print_columns(rows, indent="  ")


def _replayed_faults(replay_plan: ReplayPlan) -> Iterator[dict[str, Any]]:
    """Yield each outage of the record as JSON, with how it is played or why it is left out."""
    for outage, fault in replay_plan.played:
        lasts_s = fault.duration_ns and fault.duration_ns / 1e9
        played = {"target": fault.target, "onset_s": fault.at_ns / 1e9, "duration_s": lasts_s}
        yield _outage_json(outage) | {"played": played, "left_out": None}
    for reason, outages in replay_plan.left_out.items():
        yield from (
            _outage_json(outage) | {"played": None, "left_out": reason} for outage in outages
        )


def _replay_row(fault: dict[str, Any]) -> tuple[object, ...]:
    def lasting(duration_s: float | None) -> str:
        return "for good" if duration_s is None else f"for {format_seconds(duration_s)}"

    location = printable(":".join(filter(None, (fault["node"], fault["port"]))))
    what = f"left out: {fault['left_out']}"
    if played := fault["played"]:
        what = f"{played['target']} at {played['onset_s']:.3f}s {lasting(played['duration_s'])}"
    return fault["line"], f"{location} {lasting(fault['duration_s'])}", printable(what)


def _record_json(record: FaultRecord, summary: Summary) -> dict[str, Any]:
    return {
        "format": record.format,
        "first_fault": _format_date(0, record) if record.faults else None,
        "span_s": summary.span_s,
        "per_day": summary.per_day,
        "durations_s": summary.durations_s,
        "repeat_offenders": [row._asdict() for row in summary.repeat_offenders],
        "causes": [row._asdict() for row in summary.causes],
        "faults": list(map(_outage_json, record.faults)),
        "admin_downs": list(map(_outage_json, record.admin_downs)),
        "unused": [
            {"reason": reason, "count": len(lines), "lines": list(lines)}
            for reason, lines in record.unused.items()
        ],
        "assumptions": record.assumptions,
    }


def _outage_json(outage: Outage) -> dict[str, Any]:
    return {
        "node": outage.node,
        "port": outage.port,
        "start_s": outage.start_ns / 1e9,
        "duration_s": None if outage.duration_ns is None else outage.duration_ns / 1e9,
        "cause": outage.cause or None,
        "category": outage.category or None,
        "line": outage.line,
    }


def _print_summary(record: FaultRecord, summary: Summary, fitted: dict[str, Any] | None) -> None:
    noun = "port" if all(fault.port for fault in record.faults) else "place"
    noun = noun if any(fault.port for fault in record.faults) or not record.faults else "node"
    found = f"{counted(len(record.faults), 'fault')} on {counted(len(summary.locations), noun)}"
    click.echo(f"{found} in {format_seconds(summary.span_s)}")
    durations = ", ".join(
        f"{name} {format_seconds(value)}" for name, value in summary.durations_s.items()
    )
    rows = [
        ("begins", _format_date(record.begins_ns, record)),
        (
            "rate",
            summary.per_day and f"{summary.per_day:,.{2 if summary.per_day > 1 else 4}f} a day",
        ),
        ("durations", durations),
        ("never ended", summary.never_ended),
        ("admin downs", record.admin_downs and f"{len(record.admin_downs):,}, which are no faults"),
        *(("assumed", printable(text)) for text in record.assumptions[:_MAX_ROWS_SHOWN]),
    ]
    print_columns([row for row in rows if row[1]], indent="  ")
    _print_counts("repeat offender", summary.repeat_offenders)
    _print_counts("cause", summary.causes)
    if record.unused:
        click.echo()
        unused = [
            (why, f"{len(lines):,}", _first_line_numbers(lines))
            for why, lines in record.unused.items()
        ]
        print_columns([("not used (--unused prints them)", "lines", "at"), *unused])
    if fitted:
        click.echo(f"\nfitted source (--fit prints it alone)\n{_as_yaml(fitted)}")


def _print_counts(title: str, counts: Sequence[FaultCount]) -> None:
    if counts:
        click.echo()
        shown = counts[:_MAX_ROWS_SHOWN]
        rows = [(printable(t.name)[:70], f"{t.faults:,}", format_seconds(t.down_s)) for t in shown]
        print_columns([(title, "faults", "down"), *rows])
    if len(counts) > _MAX_ROWS_SHOWN:
        click.echo(f"and {len(counts) - _MAX_ROWS_SHOWN:,} more; --json has them all")


def _print_unused(file: Path, record: FaultRecord) -> None:
    from testbed.faults.traces.text import lines, open_text

    if not file.is_file():
        raise InputError("--unused reads the file again, so it cannot take a pipe")
    reasons = {line: reason for reason, numbers in record.unused.items() for line in numbers}
    with open_text(file) as text:
        found = [(n, line) for n, line in enumerate(lines(text), 1) if n in reasons]
    for number, line in found:
        click.echo(f"{number}: {reasons[number]}: {printable(line)}")


def _as_yaml(source: dict[str, Any]) -> str:
    import yaml

    return yaml.safe_dump([source], default_flow_style=None, sort_keys=False).rstrip()


def _format_date(t_ns: int, record: FaultRecord) -> str | None:
    from testbed.faults.traces.window import date_of

    if (date := date_of(t_ns, record)) is None:
        return None
    return date.isoformat(" ") if record.has_year else f"{date:%b} {date.day} {date:%X}"


def _first_line_numbers(lines: Sequence[int]) -> str:
    """The first few line numbers, as text."""
    return ", ".join(map(str, lines[:_MAX_LINES_SHOWN])) + ", ..." * (len(lines) > _MAX_LINES_SHOWN)
