"""`testbed status`"""

from __future__ import annotations

import json
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from testbed.cli.output import json_option, lab_option, print_json
from testbed.errors import printable
from testbed.text.tables import align_columns
from testbed.text.wording import counted, first_few

if TYPE_CHECKING:
    from testbed.inject.live_schedule import Injection
    from testbed.live.lab import Lab, Status
    from testbed.live.status import LinkStatus

_POLL_INTERVAL_S = 0.1
_MOST_NAMES, _MOST_PATHS = 4, 8
_LEGEND = "GHOST: a node is wrong, and could know better. --json names every node."


@click.command("status")
@click.option("--all", "every_link", is_flag=True, help="Show the healthy links too.")
@click.option("--watch", is_flag=True, help="Show it afresh whenever it changes, until Ctrl-C.")
@lab_option
@json_option
def command(every_link: bool, watch: bool, lab_name: str | None, as_json: bool) -> None:
    """Show a live lab's true state beside what each node believes, with ghosts marked."""
    from testbed.live.lab import attach

    with attach(lab_name) as lab:
        if not watch:
            status = lab.status(every_link=every_link)
            print_json(_as_json(lab, status)) if as_json else click.echo(
                "\n".join(_lines(lab, status))
            )
            return
        with suppress(KeyboardInterrupt):
            for status in _changes(lab, every_link):
                click.echo(json.dumps(_as_json(lab, status)) if as_json else _screen(lab, status))


def _changes(lab: Lab, every_link: bool) -> Iterator[Status]:
    """Yield the lab's status each time that it changes, until the lab ends."""
    shown = None
    while True:
        if (status := lab.status(every_link=every_link)) != shown:
            yield (shown := status)
        time.sleep(_POLL_INTERVAL_S)


def _screen(lab: Lab, status: Status) -> str:
    lines = [f"{time.strftime('%X')}  {next(rest := _lines(lab, status))}", *rest]
    if not sys.stdout.isatty():
        return "\n".join([*lines, ""])
    return "\x1b[H\x1b[J" + "\n".join(lines[: shutil.get_terminal_size().lines - 1])


def _as_json(lab: Lab, status: Status) -> dict[str, object]:
    about = {"lab": lab.name, "detector": lab.detector, "response": lab.response}
    return {**about, "mechanisms": lab.mechanisms, "ghosts": status.ghosts, **asdict(status)}


def _lines(lab: Lab, status: Status) -> Iterator[str]:
    ghosts = counted(len(status.ghosts), "ghost") if status.ghosts else "no ghosts"
    yield f"Lab {lab.name}: detector {lab.detector}, response {lab.response}; {ghosts}"
    if status.injections:
        yield ""
        yield from align_columns(
            [("injection", "kind", "target", "state"), *map(_injection_row, status.injections)]
        )
    if status.links:
        nodes = len(lab.fabric.nodes) - len(status.failed_nodes)
        rows = [
            (
                name,
                link.truth,
                _believers(link.believed_up, nodes),
                _believers(link.believed_down, nodes),
                " ".join(link.ends),
                _ghost_mark(link),
            )
            for name, link in status.links.items()
        ]
        yield ""
        headings = ("link", "truth", "believed up by", "believed down by", "ends", "")
        yield from align_columns([headings, *rows])
    if changes := [change for link in status.links.values() for change in link.changed_by_hand]:
        yield ""
        yield "Changed by hand:"
        yield from (f"  {change}" for change in changes)
    if paths := status.broken_paths:
        yield ""
        yield "Paths that lose packets:"
        yield from (f"  {printable(path)}" for path in paths[:_MOST_PATHS])
        if more := len(paths[_MOST_PATHS:]):
            yield f"  and {more} more; --json has them all"
    yield ""
    if status.failed_nodes:
        yield f"Failed, so believing nothing: {_name_list(status.failed_nodes)}."
    if rest := len(lab.fabric.links) - len(status.links):
        which = counted(rest, "other link" if status.links else "link")
        yield f"{which.capitalize()}: healthy, and believed up by every node."
    if status.ghosts:
        yield _LEGEND


def _injection_row(injection: Injection) -> tuple[object, ...]:
    states = ["in force"] * bool(injection.in_force)
    states += [f"{injection.to_come:,} to come"] * bool(injection.to_come)
    state = ", ".join(states)
    if injection.error:
        state = f"{'still in force' if injection.in_force else 'undone'}: {injection.error}"
    return injection.number, _name_list(injection.kinds), _name_list(injection.targets), state


def _ghost_mark(link: LinkStatus) -> str:
    if link.ghosts:
        return click.style("GHOST", fg="red", bold=True)
    return f"cut off: {_name_list(link.cut_off)}" if link.cut_off else ""


def _believers(names: list[str], nodes: int) -> str:
    return "-" if not names else f"all {nodes}" if len(names) == nodes else _name_list(names)


def _name_list(names: list[str]) -> str:
    return first_few(names, _MOST_NAMES - (len(names) > _MOST_NAMES))
