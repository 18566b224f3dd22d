"""Runs the benchmarks, and prints each figure beside its target."""

import click

from benchmarks.cases import CASES


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--small", is_flag=True, help="One small case of each, to show that it runs.")
def main(names: tuple[str, ...], small: bool) -> None:
    for name in names or CASES:
        for figure in CASES[name](small):
            click.echo(f"{name}: {figure}")


main()
