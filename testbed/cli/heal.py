"""`testbed heal`"""

import click

from testbed.cli.output import json_option, lab_option, print_json


@click.command("heal")
@click.argument("which", required=False)
@lab_option
@json_option
def command(which: str | None, lab_name: str | None, as_json: bool) -> None:
    """End a live lab's faults: all, one by its number, or those on a link or node.

    It also puts back those links' ports, if they were changed by hand.
    """
    from testbed.live.lab import attach

    with attach(lab_name) as lab:
        is_number = which and which.isdecimal() and len(which) < 20
        healed, restored = lab.repair(int(which) if which and is_number else which)
    if as_json:
        print_json({"healed": healed, "restored": restored})
        return
    if healed:
        click.echo(f"healed {', '.join(map(str, healed))}")
    if restored:
        click.echo(f"restored {', '.join(restored)}")
    if not healed and not restored:
        click.echo("nothing to heal")
