"""`testbed run`"""

import sys
import time
from pathlib import Path
from typing import Any

import click

from testbed.cli.output import (
    Status,
    backend_option,
    image_option,
    json_option,
    set_option,
    warn_of_skipped,
)
from testbed.cli.plan import headline
from testbed.cli.progress import Progress
from testbed.cli.report import present


@click.command("run")
@click.argument("campaign")
@click.option("--out", type=Path, metavar="DIR", help="For the results.  [default: runs/NAME-TIME]")
@set_option
@backend_option
@image_option
@json_option
def command(
    campaign: str,
    out: Path | None,
    settings: tuple[str, ...],
    backend: Any,
    image: str | None,
    as_json: bool,
) -> None:
    """Run a campaign on a live fabric, and compare its detectors.

    CAMPAIGN is a library name or a file. Ctrl-C keeps the trials that have finished.
    """
    from testbed.campaign.plan import make_plan, slug
    from testbed.spec.load import load_campaign

    plan = make_plan(load_campaign(campaign, settings))

    from testbed.campaign.results import Folder
    from testbed.campaign.run import Run
    from testbed.lab.backends import Choice

    folder = Folder(
        out or Path("runs", f"{slug(plan.campaign.name)}-{time.strftime('%Y%m%d-%H%M%S')}")
    )
    run = Run(plan, folder, Choice(backend, image))
    warn_of_skipped(plan.fabric.skipped)
    click.echo(f"{headline(plan)}; results go to {folder.path}", err=True)
    try:
        with Progress([plan.trial_s] * len(plan.trials)) as progress:
            run.execute(lambda trial: progress.begin(trial.name))
    except KeyboardInterrupt:
        tables = run.tables()
        kept = f"{tables.trials['trial'].nunique()} of {len(plan.trials)} trials"
        click.echo(f"interrupted: {kept} finished, and are kept in {folder.path}", err=True)
        present(folder.path, tables, (), as_json)
        sys.exit(Status.INTERRUPTED)
    sys.exit(present(folder.path, run.tables(), plan.campaign.expect, as_json))
