"""`testbed run`"""

import shlex
import sys
import time
from pathlib import Path
from typing import Any

import click

from testbed.cli.diagnose import print_scores
from testbed.cli.metrics import metrics_option
from testbed.cli.output import (
    ExitStatus,
    campaign_backend_option,
    image_option,
    json_option,
    set_option,
    warn_of_skipped,
)
from testbed.cli.plan import headline, placement_notes
from testbed.cli.progress import Progress
from testbed.cli.report import present
from testbed.errors import InputError, MachineError, printable
from testbed.text.wording import counted


@click.command("run")
@click.argument("campaign")
@click.option("--out", type=Path, metavar="DIR", help="For the results.  [default: runs/NAME-TIME]")
@set_option
@click.option("--resume", is_flag=True, help="Run only the trials that --out does not have.")
@click.option("--scheduler", metavar="URL", help="Run the trials on a Dask cluster.")
@metrics_option
@campaign_backend_option
@image_option
@json_option
def command(
    campaign: str, out: Path | None, settings: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """Run a campaign on a live or a simulated fabric, and compare its detectors.

    CAMPAIGN is a library name or a file. Ctrl-C keeps all that has been measured.
    """
    from testbed.campaign.plan import slug
    from testbed.campaign.series import make_series
    from testbed.campaign.warm_start import keeping_starter
    from testbed.spec.load import load_campaign

    if options["resume"] and not out:
        raise InputError("--resume needs --out, to say which run")
    series = make_series(load_campaign(campaign, settings), simulated=options["backend"] == "sim")
    # The labs' modules are imported while this process imports its own.
    click.get_current_context().with_resource(keeping_starter(series, options["scheduler"]))

    from testbed.campaign.launch import prepare
    from testbed.campaign.results import Folder
    from testbed.spec.backends import BackendChoice

    out = out or Path("runs", f"{slug(series.campaign.name)}-{time.strftime('%Y%m%d-%H%M%S')}")
    backend, interrupted = BackendChoice(options.pop("backend"), options.pop("image")), False
    with prepare(series, Folder(out), backend, **options) as run:
        warn_of_skipped(series.plans[0].fabric.skipped)
        kept = f"; {counted(len(run.finished), 'trial')} already done" if run.finished else ""
        click.echo(f"{headline(series, run.missing)}{kept}; results go to {out}", err=True)
        for note in placement_notes(series):
            click.echo(note, err=True)
        if run.metrics_url:
            click.echo(f"Metrics are at {run.metrics_url}", err=True)
        try:
            with Progress([planned.plan.trial_s for planned in run.missing]) as progress:
                run.execute(lambda trial: progress.begin(trial.name))
        except KeyboardInterrupt:
            interrupted = True
        except MachineError as error:
            raise MachineError(
                f"{error}\n{_resume_advice(len(run.finished), run.manifest.planned, out)}"
            ) from None
    for name, about in run.manifest.data.get("machines", {}).items():
        if "refused" in about:
            click.echo(printable(f"{name} was left out: {about['refused']}"), err=True)
    tables = run.digest.tables()
    if not as_json and any(it.column.source == "scoring" for it in run.manifest.expect):
        print_scores(run.digest.cards)
    status = present(out, tables, run.manifest.gate(tables), as_json)
    if interrupted:
        click.echo(
            f"interrupted: {_resume_advice(len(run.finished), run.manifest.planned, out)}", err=True
        )
    else:
        click.echo(f"The report is {out / 'report.html'}", err=True)
    sys.exit(ExitStatus.INTERRUPTED if interrupted else status)


def _resume_advice(finished: int, planned: int, out: Path) -> str:
    advice = f"to go on, add --out {shlex.quote(str(out))} --resume"
    return f"{finished} of {planned} trials finished, and are kept; {advice}"
