"""`testbed report`"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from testbed.cli.output import Status, json_option, print_json
from testbed.errors import MachineError

if TYPE_CHECKING:
    from testbed.analysis.tables import Tables
    from testbed.spec.expect import Expectation


@click.command("report")
@click.argument("results", type=Path, metavar="DIR")
@json_option
def command(results: Path, as_json: bool) -> None:
    """Recompute a run's tables and summary from its journals."""
    from testbed.analysis.record import CUT_SHORT
    from testbed.analysis.tables import analyse
    from testbed.campaign.results import Folder

    folder = Folder(results)
    manifest = folder.manifest()
    tables = analyse(folder.journals(manifest))
    if (found := tables.trials["trial"].nunique()) < manifest.planned:
        click.echo(f"a partial run: {found} of {manifest.planned} trials finished", err=True)
    if (tables.trials["reason"] == CUT_SHORT).any():
        click.echo("a journal is cut short, so the stored tables are left as they are", err=True)
    else:
        try:
            folder.write_tables(tables)
        except MachineError as error:
            click.echo(error, err=True)
    sys.exit(present(results, tables, manifest.expect, as_json))


def present(path: Path, tables: Tables, expect: Iterable[Expectation], as_json: bool) -> Status:
    """Print results, and return the exit status that they call for."""
    from testbed.analysis.expectations import judge
    from testbed.analysis.finding import finding
    from testbed.analysis.summary import summary

    judgements = [judge(expectation, tables) for expectation in expect]
    if as_json:
        print_json(
            {
                "results": str(path),
                "finding": finding(tables),
                "expectations": [asdict(judgement) for judgement in judgements],
                "trials": json.loads(tables.trials.to_json(orient="records")),
                "faults": json.loads(tables.faults.to_json(orient="records")),
            }
        )
    else:
        click.echo(summary(tables, judgements))
    verdicts = {judgement.verdict for judgement in judgements}
    if (tables.trials["status"] == "error").any():
        return Status.MACHINE_FAILED
    if "fail" in verdicts:
        return Status.EXPECTATION_FAILED
    return Status.NOT_JUDGED if "unknown" in verdicts else Status.DONE
