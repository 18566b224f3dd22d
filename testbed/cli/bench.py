"""`testbed bench`"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from testbed.cli.output import ExitStatus, json_option, print_columns, print_json
from testbed.cli.progress import Progress
from testbed.text.durations import format_countdown
from testbed.text.wording import counted

if TYPE_CHECKING:
    from testbed.bench import detect, failover, lab, sim, suite
    from testbed.bench.harness import Benchmark, Figure, R

_DETECTION_HEADER = "detector links faults missed false silent one-way worst cores frames/s"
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
    """Compare every detector's speed and false alarms. It needs root, FRR and BIRD."""
    from testbed.bench.detect import DetectBenchmark

    soak_ns = (soak or (1 if small else 600)) * 10**9
    _run(DetectBenchmark(soak_ns, small=small), _print_detections, as_json)


@command.command("lab")
@_small_option
@json_option
def bench_lab(small: bool, as_json: bool) -> None:
    """Time a fabric's up, first packet and down, beside plain Mininet's."""
    from testbed.bench.lab import LabBenchmark

    _run(LabBenchmark(small=small), _print_cycles, as_json)


@command.command("failover")
@_small_option
@json_option
def bench_failover(small: bool, as_json: bool) -> None:
    """Measure what a job keeps under failover, and its stall. It needs root and `make extras`."""
    from testbed.bench.failover import FailoverBenchmark

    _run(FailoverBenchmark(small=small), _print_throughput, as_json)


@command.command("sim")
@click.option("--seed", type=click.IntRange(0), default=1, help="Draws the fabrics and the faults.")
@_small_option
@json_option
def bench_sim(seed: int, small: bool, as_json: bool) -> None:
    """Run the same schedules live and simulated, and give the simulator's errors."""
    from testbed.bench.sim import SimBenchmark

    _run(SimBenchmark(seed, small=small), _print_disagreements, as_json)


@command.command("suite")
@click.argument("names", nargs=-1)
@_small_option
@json_option
def bench_suite(names: tuple[str, ...], small: bool, as_json: bool) -> None:
    """Take the single measurements that NAMES name, such as injection, or else all of them."""
    from testbed.bench.suite import Suite

    _run(Suite(names, small=small), _print_findings, as_json)


def _run(benchmark: Benchmark[R], print_text: Callable[[R], None], as_json: bool) -> None:
    """Run a benchmark, and print what it measured even if it is interrupted or fails."""
    estimates_s = [run.estimate_s for run in benchmark.runs]
    runs = counted(len(estimates_s), "run")
    click.echo(f"{runs}, about {format_countdown(sum(estimates_s))}", err=True)
    try:
        with Progress(estimates_s) as progress:
            benchmark.run(progress.begin)
    except KeyboardInterrupt:
        sys.exit(ExitStatus.INTERRUPTED)
    finally:
        (_print_json if as_json else print_text)(benchmark.results)


def _print_json(results: Any) -> None:
    figures = [asdict(figure) | {"met": figure.met} for figure in results.figures()]
    print_json(asdict(results) | {"figures": figures})


def _print_findings(results: suite.Results) -> None:
    for name, findings in results.findings.items():
        for finding in findings:
            click.echo(f"{name}: {finding if isinstance(finding, str) else _in_words(finding)}")


def _in_words(figure: Figure) -> str:
    target = _target(figure)
    return f"{figure.what}: {_round(figure.value, 4)}" + (f" ({target})" if target else "")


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


def _print_throughput(results: failover.Results) -> None:
    rows = [
        [
            *(k.case.engine + " *" * bool(k.caveat), k.case.fabric, k.case.fault, k.case.response),
            k.case.kib_per_port,
            *map(_round, (k.healthy_over_ideal, k.degraded_ratio)),
            *map(_round, (k.degraded_of_ideal, k.failback_steps)),
        ]
        for k in results.throughput
    ]
    header = "engine,fabric,fault,response,KiB/port,step/ideal,kept,of ideal,steps back"
    print_columns([header.split(","), *rows])
    for kept in results.throughput:
        if kept.caveat:
            click.echo(f"* {kept.case}, {kept.case.response}: {kept.caveat}")
    click.echo(f"\n{results.reruns}")
    _print_figures(results.figures())


def _print_detections(results: detect.Results) -> None:
    rows = [
        [
            *(s.name + " *" * bool(s.caveat), s.links, s.faults, s.missed, s.false_alarms),
            *map(_round, (*s.agree_ms.values(), s.worst_ms, s.cores, s.frames_per_s)),
        ]
        for s in results.detections
    ]
    print_columns([_DETECTION_HEADER.split(), *rows])
    click.echo(f"\n{_LEGEND}")
    for detection in results.detections:
        if detection.caveat:
            click.echo(f"* {detection.name} gives no ratio: {detection.caveat}")
    click.echo(f"{results.reruns}\n")
    soaks = [(s.name, s.links, s.stress, f"{s.seconds:g}", s.false_alarms) for s in results.soaks]
    print_columns([("detector", "links", "stress", "seconds", "false alarms"), *soaks])
    _print_figures(results.figures())


def _print_disagreements(results: sim.Results) -> None:
    for line in (*results.disagreements(), results.reruns):
        click.echo(line)
    _print_figures(results.figures())


def _print_figures(figures: Iterable[Figure]) -> None:
    click.echo()
    print_columns([(f.what, _round(f.value), _target(f)) for f in figures])


def _round(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.0f}" if value >= 100 else f"{value:.{digits}g}"


def _target(figure: Figure) -> str:
    outcome = {True: "met", False: "MISSED", None: "not judged"}[figure.met]
    if figure.at_least is not None:
        return f"at least {figure.at_least:g}: {outcome}"
    return "" if figure.at_most is None else f"at most {figure.at_most:g}: {outcome}"
