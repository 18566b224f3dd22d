"""`testbed list`"""

import click

from testbed.cli.output import json_option, print_columns, print_json
from testbed.spec import library


@click.command("list")
@json_option
def command(as_json: bool) -> None:
    """List the library's campaigns, topologies, workloads and faults."""
    sections = {section: library.entries(section).values() for section in library.SECTIONS}
    if as_json:
        print_json(
            {
                section: [{"name": entry.name, "summary": entry.summary} for entry in entries]
                for section, entries in sections.items()
            }
        )
        return
    rows = []
    for section, entries in sections.items():
        rows += [(section, ""), *((f"  {entry.name}", entry.summary) for entry in entries)]
    print_columns(rows)
