"""`testbed topo export` and `testbed topo draw`"""

from collections.abc import Callable, Sequence
from pathlib import Path

import click

from testbed.cli.output import json_option, print_json, set_option, warn_of_skipped, write_new
from testbed.errors import InputError, quote

_SUFFIXES = {
    "containerlab": (".yml", ".yaml"),
    "dot": (".dot", ".gv"),
    "graphml": (".graphml",),
    "csv": (".csv",),
    "mininet": (".py",),
}


def _output_options(verb: Callable[..., None]) -> Callable[..., None]:
    out = click.option(
        "--out",
        "-o",
        type=click.Path(path_type=Path),
        help="A file to write, in place of printing.",
    )
    force = click.option("--force", is_flag=True, help="Overwrite that file.")
    return click.argument("topology")(set_option(out(force(json_option(verb)))))


@click.command()
@_output_options
@click.option(
    "--format", "form", type=click.Choice(list(_SUFFIXES)), help="By default, from --out."
)
def export(
    topology: str,
    settings: tuple[str, ...],
    form: str | None,
    out: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Write a fabric for another tool. `mininet` gives a file for `mn --custom`."""
    from testbed.dataplane.mininet_topo import custom_file, left_out
    from testbed.fabric.exporters import EXPORTERS
    from testbed.fabric.generators import generate
    from testbed.spec.load import load_topology

    implied = (
        name for name, suffixes in _SUFFIXES.items() if out and out.suffix.lower() in suffixes
    )
    if not (form := form or next(implied, None)):
        raise InputError(f"give --format: one of {', '.join(_SUFFIXES)}")
    fabric = generate(load_topology(topology, settings))
    text = custom_file(fabric) if form == "mininet" else EXPORTERS[form](fabric)
    skipped = [*fabric.skipped, *left_out(fabric)]
    if form == "mininet" or fabric.is_slice:
        skipped += (f"{network.name}: not the back end" for network in fabric.other_networks)
    _write_or_print(text, form, skipped, out, force, as_json)


@click.command()
@_output_options
def draw(
    topology: str, settings: tuple[str, ...], out: Path | None, force: bool, as_json: bool
) -> None:
    """Draw a fabric as SVG, with a colour for each rail, and red for a stray cable."""
    from testbed.api.fabrics import draw_fabric
    from testbed.fabric.generators import generate
    from testbed.spec.load import load_topology

    if out and out.suffix.lower() not in (".svg", ""):
        raise InputError(f"{quote(out)}: the drawing is SVG, so name the file .svg")
    fabric = generate(load_topology(topology, settings))
    _write_or_print(draw_fabric(fabric), "svg", fabric.skipped, out, force, as_json)


def _write_or_print(
    text: str, form: str, skipped: Sequence[str], out: Path | None, force: bool, as_json: bool
) -> None:
    if out:
        write_new(out, text, force=force)
    if as_json:
        print_json(
            {"format": form, "skipped": skipped} | ({"file": str(out)} if out else {"text": text})
        )
        return
    warn_of_skipped(skipped)
    if not out:
        click.echo(text.encode(), nl=False)
