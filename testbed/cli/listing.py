"""`testbed list`"""

import click

from testbed.cli.output import json_option, print_columns, print_json
from testbed.spec import library


@click.command("list")
@json_option
def command(as_json: bool) -> None:
    """List the library's campaigns, topologies, workloads and faults."""
    shelves = {shelf: library.entries(shelf).values() for shelf in library.SHELVES}
    if as_json:
        print_json(
            {
                shelf: [{"name": entry.name, "summary": entry.summary} for entry in entries]
                for shelf, entries in shelves.items()
            }
        )
        return
    rows = []
    for shelf, entries in shelves.items():
        rows += [(shelf, ""), *((f"  {entry.name}", entry.summary) for entry in entries)]
    print_columns(rows)
