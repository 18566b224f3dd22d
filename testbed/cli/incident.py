"""`testbed incident`"""

import sys
from pathlib import Path
from typing import Any

import click

from testbed.cli.output import STATUS_OF, json_option, print_json, set_option
from testbed.cli.search import folder_for
from testbed.errors import printable
from testbed.spec.replay import YEARS


@click.command("incident")
@click.argument("logs", nargs=-1, required=True, type=Path, metavar="LOG...")
@click.option("--topology", required=True, metavar="FILE", help="The cabling, as for `topo show`.")
@click.option(
    "--ib-timeout",
    type=click.IntRange(0, 31),
    metavar="N",
    help="The job's NCCL_IB_TIMEOUT.  [default: from the logs, or 20]",
)
@click.option(
    "--ib-retry-cnt",
    type=click.IntRange(0, 7),
    metavar="N",
    help="Its NCCL_IB_RETRY_CNT.  [default: from the logs, or 7]",
)
@click.option(
    "--watchdog", metavar="TIME", help="Its limit on a step.  [default: from the logs, or 10min]"
)
@click.option("--hosts", metavar="HOSTS", help="Its hosts, as in gpu[01-16].  [default: all]")
@click.option("--bfd", metavar="TIMERS", help="The fabric's BFD timers.  [default: 300msx3]")
@click.option("--bgp-hold", metavar="TIME", help="Its hold time, if it has no BFD.  [default: 9s]")
@click.option("--since", metavar="TIME", help="A date and time, or a time after the first fault.")
@click.option("--until", metavar="TIME", help="Likewise.")
@click.option("--year", type=click.IntRange(*YEARS), help="In which the logs begin.")
@click.option("--zone", metavar="ZONE", help="Of times that name none.  [default: UTC]")
@click.option(
    "--shift",
    "shifts",
    multiple=True,
    metavar="NODES=TIME",
    help="Add this to some devices' times, as in leaf*=-1h. May be repeated.",
)
@click.option(
    "--out", type=Path, metavar="DIR", help="For the results.  [default: runs/incident-TIME]"
)
@set_option
@json_option
def command(out: Path | None, as_json: bool, **options: Any) -> None:
    """Explain a job's failure from its logs: the cause, a replay, and what would have saved it.

    Each LOG is a switch's, a host's, a job's or a collector's. It leaves DIR/incident.yaml, a
    campaign for `run` and `tune`. Exits 1 if no replay bears the logs out, and 4 if they hold no
    cause or nothing from the job.
    """
    from testbed.incident.output import explain
    from testbed.incident.request import Request

    out = folder_for(out, "incident", resume=False)
    result = explain(Request(**options), out, _show_step)
    if as_json:
        print_json(result.data)
    else:
        click.echo(result.summary)
    if result.path:
        click.echo(printable(f"The report is {result.path / 'report.html'}"), err=True)
    sys.exit(STATUS_OF[result.verdict])


def _show_step(name: str) -> None:
    click.echo(printable(f"... {name}"), err=True)
