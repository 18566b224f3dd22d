"""`testbed inject`"""

import click

from testbed.cli.output import json_option, lab_option, print_json


@click.command("inject")
@click.argument("fault")
@click.option("--seed", type=click.IntRange(0), default=1, help="Seeds the fault's random choices.")
@lab_option
@json_option
def command(fault: str, seed: int, lab_name: str | None, as_json: bool) -> None:
    """Inject a fault into a live lab, and print its number.

    FAULT is a library name, a file, or inline YAML: '{kind: fail, link: "h0:rail0"}'.
    Its `at` counts from now, and it is in force when the command returns.
    """
    from testbed.live.lab import attach

    with attach(lab_name) as lab:
        number = lab.inject(fault, seed=seed)
    print_json({"injection": number} if as_json else number)
