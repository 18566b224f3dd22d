"""`testbed schema`"""

import click

from testbed.cli.output import json_option, print_json


@click.command("schema")
@json_option
def command(as_json: bool) -> None:
    """Print the JSON schema of a campaign file, for an editor."""
    from testbed.spec.schema import campaign_schema

    print_json(campaign_schema())
