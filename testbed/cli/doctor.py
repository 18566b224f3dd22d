"""`testbed doctor`"""

import sys
from dataclasses import asdict

import click

from testbed.cli.output import ExitStatus, json_option, print_columns, print_json


@click.command("doctor")
@json_option
def command(as_json: bool) -> None:
    """Show what this machine can do, and how to get the rest."""
    from testbed.campaign.doctor import examine

    checks = examine()
    ready = all(check.ok for check in checks if check.required)
    if as_json:
        print_json({"ready": ready, "checks": [asdict(check) for check in checks]})
    else:
        marks = ["ok" if c.ok else "FAILED" if c.required else "missing" for c in checks]
        print_columns([(mark, c.name, c.detail) for mark, c in zip(marks, checks, strict=True)])
    sys.exit(ExitStatus.DONE if ready else ExitStatus.MACHINE_FAILED)
