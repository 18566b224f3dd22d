"""`testbed heal`"""

import click

from testbed.cli.output import json_option, lab_option, print_json


@click.command("heal")
@click.argument("which", required=False)
@lab_option
@json_option
def command(which: str | None, lab_name: str | None, as_json: bool) -> None:
    """End a live lab's faults: all, one by its number, or those on a link or node."""
    from testbed.live.lab import attach

    with attach(lab_name) as lab:
        is_number = which and which.isdecimal() and len(which) < 20
        healed = lab.heal(int(which) if which and is_number else which)
    if as_json:
        print_json({"healed": healed})
    else:
        click.echo(f"healed {', '.join(map(str, healed))}" if healed else "nothing to heal")
