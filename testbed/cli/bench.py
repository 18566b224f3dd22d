"""`testbed bench`"""

from __future__ import annotations

import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from testbed.cli.output import Status, clock, json_option, print_columns, print_json
from testbed.cli.progress import Progress

if TYPE_CHECKING:
    from testbed.bench.detect import Figure, Results

_STANDINGS = "detector links faults missed false silent one-way worst cores frames/s"
_LEGEND = "agree_ms: the median of each mode, and the worst. Cores and frames are with no fault."


@click.command("bench")
@click.argument("name", type=click.Choice(["detect"]))
@click.option(
    "--soak",
    type=click.IntRange(1, 3600),
    metavar="SECONDS",
    help="How long the token is stressed.  [default: 600]",
)
@click.option("--small", is_flag=True, help="A few detectors and faults, to show that it runs.")
@json_option
def command(name: str, soak: int | None, small: bool, as_json: bool) -> None:
    """Race every detector in one run. It needs root, FRR, BIRD and an idle machine.

    Ctrl-C prints what has been measured so far.
    """
    from testbed.bench.detect import Bench

    bench, status = Bench((soak or (1 if small else 600)) * 10**9, small=small), Status.DONE
    estimates = [plan.trial_s for plan, _ in bench.heats]
    click.echo(f"{name}: {len(estimates)} trials, about {clock(sum(estimates))}", err=True)
    try:
        with Progress(estimates) as progress:
            bench.run(progress.begin)
    except KeyboardInterrupt:
        status = Status.INTERRUPTED
    finally:
        (_print_json if as_json else _print_tables)(bench.results)
    sys.exit(status)


def _print_json(results: Results) -> None:
    figures = [asdict(figure) | {"met": figure.met} for figure in results.figures()]
    text = json.dumps(asdict(results) | {"figures": figures})
    print_json(json.loads(text, parse_constant=lambda _: None))  # JSON has no infinity


def _print_tables(results: Results) -> None:
    rows = [
        [
            *(s.name + " *" * bool(s.doubt), s.links, s.faults, s.missed, s.false_alarms),
            *map(_round, (*s.agree_ms.values(), s.worst_ms, s.cores, s.frames_per_s)),
        ]
        for s in results.standings
    ]
    print_columns([_STANDINGS.split(), *rows])
    click.echo(f"\n{_LEGEND}")
    for standing in results.standings:
        if standing.doubt:
            click.echo(f"* {standing.name} gives no ratio: {standing.doubt}")
    click.echo()
    soaks = [(s.name, s.links, s.stress, f"{s.seconds:g}", s.false_alarms) for s in results.soaks]
    print_columns([("detector", "links", "stress", "seconds", "false alarms"), *soaks])
    click.echo()
    print_columns([(f.what, _round(f.value), _target(f)) for f in results.figures()])


def _round(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _target(figure: Figure) -> str:
    verdict = {True: "met", False: "MISSED", None: "not judged"}[figure.met]
    if figure.at_least is not None:
        return f"at least {figure.at_least:g}: {verdict}"
    return "" if figure.at_most is None else f"at most {figure.at_most:g}: {verdict}"
