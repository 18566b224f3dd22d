"""`testbed fleet`"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from testbed.cli.output import json_option, print_json, write_new
from testbed.cli.trace import load_cabling
from testbed.errors import InputError
from testbed.fleet.inputs import INPUT_SPECS, option

if TYPE_CHECKING:
    from testbed.fleet.study import Study

_PATH = click.Path(path_type=Path)


def _input_options(function: Callable[..., None]) -> Callable[..., None]:
    for name, spec in reversed(INPUT_SPECS.items()):
        text = f"{spec.meaning}.  [default: {spec.default}]"
        function = click.option(option(name), name, metavar=spec.kind.upper(), help=text)(function)
    return function


@click.command("fleet")
@click.argument("file", type=_PATH, required=False)
@_input_options
@click.option("--from", "results", type=_PATH, metavar="RESULTS", help="A campaign's figures.")
@click.option(
    "--trace",
    type=_PATH,
    metavar="FILE",
    multiple=True,
    help="Rates from a record of real faults. Repeat it for several logs.",
)
@click.option("--topology", metavar="FILE", help="The cabling of what the record covers.")
@click.option("--trace-gpus", type=click.IntRange(1, 10**8), help="How many GPUs that covers.")
@click.option("--seed", type=click.IntRange(0), default=1, help="Seeds the simulation.")
@click.option("--sources", is_flag=True, help="List every input, and where it comes from.")
@click.option("--html", type=_PATH, metavar="FILE", help="Also write a page, with curves.")
@click.option("--force", is_flag=True, help="Overwrite that page.")
@json_option
def command(
    file: Path | None,
    results: Path | None,
    trace: tuple[Path, ...],
    topology: str | None,
    trace_gpus: int | None,
    seed: int,
    sources: bool,
    html: Path | None,
    force: bool,
    as_json: bool,
    **texts: str | None,
) -> None:
    """What flaps and failures cost a fleet in a year, and the cheapest change that saves most.

    FILE is YAML, with these options' names as its keys. A quantity may be a range, LOW..HIGH, or
    LOW..HIGH@LIKELIEST.
    """
    from testbed.fleet import values
    from testbed.fleet.as_data import as_data
    from testbed.fleet.study import study

    for name, value in (("--trace-gpus", trace_gpus), ("--topology", topology)):
        if value and not trace:
            raise InputError(f"{name}: this describes a record, so also give --trace")
    given = (values.from_file(file) if file else {}) | values.from_options(texts)
    fabric = load_cabling(topology)
    found = study(
        given, results=results, trace=trace, trace_gpus=trace_gpus, fabric=fabric, seed=seed
    )
    if html:
        from testbed.fleet.page import page

        write_new(html, page(found), force=force)
    if as_json:
        print_json(as_data(found))
    else:
        _print(found, sources)


def _print(study: Study, every_source: bool) -> None:
    """The finding comes first for a reader of a file, and again last for one at a terminal."""
    from testbed.fleet import finding, render
    from testbed.text.tables import format_table, wrap

    headline = wrap(finding.headline(study))
    click.echo("\n".join([headline, *(wrap(line, "- ") for line in finding.grounds(study)), ""]))
    click.echo("\n".join(wrap(f"{name}: {fact}") for name, fact in render.facts(study).items()))
    for grid in render.grids(study):
        click.echo("\n".join(["", *format_table(grid), wrap(grid.legend)]))
    inputs = render.sources(study, defaults=every_source)
    click.echo()
    for name, value, origin, source in inputs.rows:
        click.echo(wrap(f"{name} {value}: {origin} ({source})"))
    click.echo("\n".join([*filter(None, [inputs.legend]), "", headline]))
