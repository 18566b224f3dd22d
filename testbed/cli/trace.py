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
from testbed.text.wording import counted, join

if TYPE_CHECKING:
    from testbed.fabric.graph import Fabric
    from testbed.faults.traces.merged_record import MergedRecord
    from testbed.faults.traces.record import FaultRecord, Outage
    from testbed.faults.traces.replay import ReplayPlan
    from testbed.faults.traces.summary import FaultCount, Summary

_MAX_ROWS_SHOWN = 10
_MAX_NOTES_SHOWN = 20
_MAX_LINES_SHOWN = 6


@click.group("trace")
def command() -> None:
    """Inspect a record of real faults."""


@command.command()
@click.argument("files", metavar="FILE...", type=Path, nargs=-1, required=True)
@click.option("--topology", metavar="FILE", help="The cabling, which says whose reports are one.")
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
def show(
    files: tuple[Path, ...], unused: bool, only_fit: bool, as_json: bool, **options: Any
) -> None:
    """Show a record's rates, durations and repeat offenders, and fit a random source to it.

    FILE is a CSV, the InfiniteHBD trace, or any number of switches', hosts' and jobs' logs.
    """
    from testbed.faults.traces.fit import fit, fit_notes
    from testbed.faults.traces.read import without_garbage_collection
    from testbed.faults.traces.summary import per_day, summarise
    from testbed.faults.traces.together import describe, each_event_once, find_events
    from testbed.spec.units import TIME

    try:
        stall_limit_ns = round(TIME.parse(options["stall_limit"]))
    except ValueError as error:
        raise InputError(f"--stall-limit: {error}") from None
    if not options["speedup"] > 0:
        raise InputError("--speedup: must be a number")
    click.get_current_context().with_resource(without_garbage_collection())
    merged = _read(files, options)
    record = merged.record
    if unused and not as_json:
        _print_unused(files, record)
        return
    events = find_events(record)
    separate = each_event_once(record, events)
    fits = [fit(separate, stall_limit_ns, options["speedup"], silent=it) for it in (False, True)]
    sources = list(filter(None, fits))
    notes = [*merged.notes(), *(fit_notes(separate) if sources else ())]
    if events:
        notes.insert(0, f"{describe(events)}; the rate and the fit count each once")
    record = replace(record, assumptions=(*notes, *record.assumptions))
    if as_json:
        counts = {"merged": merged.merged, "merged_by": merged.merged_by}
        doubts = {"doubtful": merged.doubtful, "uncabled": merged.uncabled}
        together = [[fault.line for fault in event] for event in events]
        rates = {"together": together, "events_per_day": per_day(separate)}
        fitted = {"fit": fits[0], "silent_fit": fits[1]}
        print_json(_record_json(record, summarise(record)) | counts | doubts | rates | fitted)
    elif not only_fit:
        _print_summary(record, replace(summarise(record), per_day=per_day(separate)), sources)
    elif sources:
        click.echo("\n".join([*(f"# {printable(note)}" for note in notes), _as_yaml(sources)]))
    else:
        name = printable(str(files[0]))
        raise InputError(f"{name}: a fit needs faults, and some time between lines")


def load_cabling(topology: str | None) -> Fabric | None:
    """The fabric that `--topology` gives."""
    if topology is None:
        return None
    from testbed.fabric.generators import generate
    from testbed.spec.load import load_topology

    try:
        return generate(load_topology(topology))
    except InputError as error:
        raise InputError(f"--topology: {str(error).removeprefix('TOPOLOGY: ')}") from None


def _read(files: Sequence[Path], options: dict[str, Any]) -> MergedRecord:
    from testbed.faults.traces.link_ends import one_fault_each
    from testbed.faults.traces.read import read_record

    fabric = load_cabling(options["topology"])
    try:
        record = read_record(*files, year=options["year"], zone=options["zone"])
        merged = one_fault_each(record, fabric)
        return merged.select(options["since"], options["until"], options["causes"])
    except FieldError as error:
        option = "" if error.path == ("file",) else f"--{error.path[0]}: "
        raise InputError(f"{option}{error}") from None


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
        played["mode"] = fault.mode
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
        what += ", silent" * (played["mode"] == "silent")
    logged = "for an unknown time" if fault["up_unlogged"] else lasting(fault["duration_s"])
    return fault["line"], f"{location} {logged}", printable(what)


def _record_json(record: FaultRecord, summary: Summary) -> dict[str, Any]:
    return {
        "format": record.format,
        "first_fault": _format_date(0, record) if record.faults else None,
        "span_s": summary.span_s,
        "per_day": summary.per_day,
        "durations_s": summary.durations_s,
        "never_ended": summary.never_ended,
        "unknown_length": summary.unknown_length,
        "silent": sum(summary.silent.values()),
        "repeat_offenders": [row._asdict() for row in summary.repeat_offenders],
        "causes": [row._asdict() for row in summary.causes],
        "faults": list(map(_outage_json, record.faults)),
        "admin_downs": list(map(_outage_json, record.admin_downs)),
        "unused": [
            {"reason": reason, "count": len(lines), "lines": list(lines)}
            for reason, lines in record.unused.items()
        ],
        "files": [{"file": name, "lines_before": before} for name, before in record.files],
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
        "also_on": outage.also_on,
        "seen_by": outage.seen_by,
        "ended_by": None if outage.duration_ns is None else outage.ended_by,
        "up_unlogged": outage.up_unlogged,
    }


def _print_summary(record: FaultRecord, summary: Summary, fitted: list[dict[str, Any]]) -> None:
    noun = "port" if all(fault.port for fault in record.faults) else "place"
    noun = noun if any(fault.port for fault in record.faults) or not record.faults else "node"
    found = f"{counted(len(record.faults), 'fault')} on {counted(len(summary.locations), noun)}"
    click.echo(f"{found} in {format_seconds(summary.span_s)}")
    durations = ", ".join(
        f"{name} {format_seconds(value)}" for name, value in summary.durations_s.items()
    )
    silent = [f"{count:,} that only {name.upper()} saw" for name, count in summary.silent.items()]
    flaps = len(record.faults) - sum(summary.silent.values())
    unknown = summary.unknown_length
    rows = [
        ("kinds", silent and join([f"{flaps:,} that lost carrier"] * bool(flaps) + silent)),
        ("begins", _format_date(record.begins_ns, record)),
        (
            "rate",
            summary.per_day and f"{summary.per_day:,.{2 if summary.per_day > 1 else 4}f} a day",
        ),
        ("durations", durations),
        ("never ended", summary.never_ended),
        ("unknown length", unknown and f"{unknown:,}, whose ups were not logged"),
        ("admin downs", record.admin_downs and f"{len(record.admin_downs):,}, which are no faults"),
        *(("assumed", printable(text)) for text in record.assumptions[:_MAX_NOTES_SHOWN]),
    ]
    print_columns([row for row in rows if row[1]], indent="  ")
    _print_counts("repeat offender", summary.repeat_offenders)
    _print_counts("cause", summary.causes)
    if record.unused:
        click.echo()
        unused = [
            (why, f"{len(lines):,}", _first_line_numbers(lines, record))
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


def _print_unused(files: Sequence[Path], record: FaultRecord) -> None:
    from testbed.faults.traces.text import open_text

    if not all(file.is_file() for file in files):
        raise InputError("--unused reads the file again, so it cannot take a pipe")
    reasons = {line: reason for reason, numbers in record.unused.items() for line in numbers}
    for file, (_, before) in zip(files, record.files, strict=True):
        with open_text(file) as text:
            found = [(n, line) for n, line in enumerate(text.lines(), before + 1) if n in reasons]
        for number, line in found:
            click.echo(f"{_line_name(number, record)}: {reasons[number]}: {printable(line)}")


def _as_yaml(sources: list[dict[str, Any]]) -> str:
    import yaml

    return yaml.safe_dump(sources, default_flow_style=None, sort_keys=False).rstrip()


def _format_date(t_ns: int, record: FaultRecord) -> str | None:
    from testbed.faults.traces.window import date_of

    if (date := date_of(t_ns, record)) is None:
        return None
    return date.isoformat(" ") if record.has_year else f"{date:%b} {date.day} {date:%X}"


def _first_line_numbers(lines: Sequence[int], record: FaultRecord) -> str:
    """The first few line numbers, as text."""
    most = _MAX_LINES_SHOWN // 3 if record.files[1:] else _MAX_LINES_SHOWN
    return ", ".join(_line_name(line, record) for line in lines[:most]) + ", ..." * (
        len(lines) > most
    )


def _line_name(line: int, record: FaultRecord) -> str:
    """A line's number, and its file if there are several."""
    return ":".join(map(str, record.where(line))) if record.files[1:] else str(line)
