"""`testbed bench`"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from testbed.cli.output import Status, json_option, print_columns, print_json
from testbed.cli.progress import Progress
from testbed.text.durations import format_countdown

if TYPE_CHECKING:
    from testbed.bench import detect, failover, lab
    from testbed.bench.figure import Figure

_STANDINGS = "detector links faults missed false silent one-way worst cores frames/s"
_LEGEND = "agree_ms: the median of each mode, and the worst. Cores and frames are with no fault."

_small_option = click.option("--small", is_flag=True, help="A small case, to show that it runs.")


@click.group("bench")
def command() -> None:
    """Measure the testbed against its targets, in one run on an idle machine.

    Ctrl-C prints what has been measured so far.
    """


@command.command("detect")
@click.option(
    "--soak",
    type=click.IntRange(1, 3600),
    metavar="SECONDS",
    help="How long the token is stressed.  [default: 600]",
)
@_small_option
@json_option
def bench_detect(soak: int | None, small: bool, as_json: bool) -> None:
    """Race every detector. It needs root, FRR and BIRD."""
    from testbed.bench.detect import Bench

    bench = Bench((soak or (1 if small else 600)) * 10**9, small=small)
    show = _print_json if as_json else _print_standings
    _run(bench.run, [plan.trial_s for plan, _ in bench.heats], lambda: show(bench.results))


@command.command("lab")
@_small_option
@json_option
def bench_lab(small: bool, as_json: bool) -> None:
    """Time a fabric's up, first packet and down, beside plain Mininet's."""
    from testbed.bench.lab import Bench

    bench, show = Bench(small=small), _print_json if as_json else _print_cycles
    _run(bench.run, bench.estimates_s, lambda: show(bench.results))


@command.command("failover")
@_small_option
@json_option
def bench_failover(small: bool, as_json: bool) -> None:
    """Measure what a job keeps under failover, and its stall. It needs root and `make extras`."""
    from testbed.bench.failover import Bench

    bench, show = Bench(small=small), _print_json if as_json else _print_kept
    _run(bench.run, [plan.trial_s for plan in bench.plans], lambda: show(bench.results))


def _run(
    run: Callable[[Callable[[str], None]], None], estimates_s: list[float], show: Callable[[], None]
) -> None:
    click.echo(f"{len(estimates_s)} trials, about {format_countdown(sum(estimates_s))}", err=True)
    try:
        with Progress(estimates_s) as progress:
            run(progress.begin)
    except KeyboardInterrupt:
        sys.exit(Status.INTERRUPTED)
    finally:
        show()


def _print_json(results: detect.Results | failover.Results | lab.Results) -> None:
    figures = [asdict(figure) | {"met": figure.met} for figure in results.figures()]
    print_json(asdict(results) | {"figures": figures})


def _print_cycles(results: lab.Results) -> None:
    rows = [
        (
            c.builder,
            c.hosts,
            c.links,
            *map(_round, (c.up_s, c.first_packet_s, c.down_s, c.memory_gb)),
        )
        for c in sorted(results.cycles, key=lambda cycle: (cycle.links, cycle.builder))
    ]
    print_columns([("builder", "hosts", "links", "up s", "first packet s", "down s", "GB"), *rows])
    _print_figures(results.figures())


def _print_kept(results: failover.Results) -> None:
    rows = [
        [
            *(k.case.engine + " *" * bool(k.doubt), k.case.fabric, k.case.fault, k.case.response),
            k.case.kib_a_port,
            *map(_round, (k.healthy_over_ideal, k.degraded_ratio)),
            *map(_round, (k.degraded_of_ideal, k.failback_steps)),
        ]
        for k in results.kept
    ]
    header = "engine,fabric,fault,response,KiB/port,step/ideal,kept,of ideal,steps back"
    print_columns([header.split(","), *rows])
    for kept in results.kept:
        if kept.doubt:
            click.echo(f"* {kept.case}, {kept.case.response}: {kept.doubt}")
    click.echo(f"\n{results.reruns}")
    _print_figures(results.figures())


def _print_standings(results: detect.Results) -> None:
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
    click.echo(f"{results.reruns}\n")
    soaks = [(s.name, s.links, s.stress, f"{s.seconds:g}", s.false_alarms) for s in results.soaks]
    print_columns([("detector", "links", "stress", "seconds", "false alarms"), *soaks])
    _print_figures(results.figures())


def _print_figures(figures: Iterable[Figure]) -> None:
    click.echo()
    print_columns([(f.what, _round(f.value), _target(f)) for f in figures])


def _round(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _target(figure: Figure) -> str:
    verdict = {True: "met", False: "MISSED", None: "not judged"}[figure.met]
    if figure.at_least is not None:
        return f"at least {figure.at_least:g}: {verdict}"
    return "" if figure.at_most is None else f"at most {figure.at_most:g}: {verdict}"
