"""The options and the progress that `testbed tune` and `testbed hunt` share."""

import shlex
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import click

from testbed.cli.output import ExitStatus, image_option, json_option, print_json, set_option
from testbed.cli.progress import Progress
from testbed.errors import InputError, MachineError, printable
from testbed.spec.limits import LIVE_BUDGET
from testbed.text.wording import counted

if TYPE_CHECKING:
    from testbed.search.result import Result

F = TypeVar("F", bound=Callable[..., Any])


R_co = TypeVar("R_co", bound="Result", covariant=True)


class Search(Protocol[R_co]):
    @property
    def headline(self) -> str: ...

    @property
    def steps_s(self) -> list[float]: ...

    @property
    def kept(self) -> int: ...

    def run(self, on_step: Callable[[str], None]) -> R_co: ...


_OPTIONS = (
    click.option(
        "--live-budget",
        default=LIVE_BUDGET,
        show_default=True,
        metavar="TIME",
        help="The most time to spend in live labs.",
    ),
    click.option(
        "--backend",
        type=click.Choice(["netns", "mininet", "docker", "sim"]),
        help="sim builds no lab, and the others search live.  [default: chosen for the campaign]",
    ),
    image_option,
    click.option(
        "--out", type=Path, metavar="DIR", help="For the results.  [default: runs/NAME-VERB-TIME]"
    ),
    click.option("--resume", is_flag=True, help="Go on with the search that --out has."),
    set_option,
    json_option,
)


def search_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def folder_for(out: Path | None, name: str, *, resume: bool) -> Path:
    from testbed.campaign.plan import slug

    if resume and not out:
        raise InputError("--resume needs --out, to say which search")
    return out or Path("runs", f"{slug(name)}-{time.strftime('%Y%m%d-%H%M%S')}")


def carry_out(search: Search[R_co], out: Path, as_json: bool) -> R_co:
    """Run a search with its progress on stderr, and print its result."""
    kept = f"; {counted(search.kept, 'trial')} already done" if search.kept else ""
    click.echo(printable(f"{search.headline}{kept}; results go to {out}"), err=True)

    def advice() -> str:
        how = f"to go on, add --out {shlex.quote(str(out))} --resume"
        return f"{counted(search.kept, 'trial')} finished, and are kept; {how}"

    try:
        with Progress(search.steps_s) as progress:
            result = search.run(lambda name: progress.begin(printable(name)))
    except KeyboardInterrupt:
        click.echo(f"interrupted: {advice()}", err=True)
        sys.exit(ExitStatus.INTERRUPTED)
    except MachineError as error:
        raise MachineError(f"{error}\n{advice()}") from None
    if as_json:
        print_json(result.data)
    else:
        click.echo(result.summary)
    click.echo(f"The report is {out / 'report.html'}", err=True)
    return result
