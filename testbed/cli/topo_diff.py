"""`testbed topo diff`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from testbed.cli.output import ExitStatus, json_option, print_json, set_option, warn_of_skipped
from testbed.text.wording import counted, first_few

if TYPE_CHECKING:
    from testbed.fabric.graph import End
    from testbed.fabric.survey import Survey

_MOST_SHOWN = 40  # of each kind of difference


@click.command("diff")
@click.argument("plan")
@click.argument("seen", nargs=-1, required=True, type=click.Path(path_type=Path))
@set_option
@json_option
def command(plan: str, seen: tuple[Path, ...], settings: tuple[str, ...], as_json: bool) -> None:
    """Show where the cabling differs from the plan.

    PLAN is a topology. SEEN is devices' LLDP neighbours, as a transcript with prompts, files named
    after their devices or a folder of those; or any other cabling file, such as iblinkinfo's.
    Exits with 1 if they differ, and with 4 if no cable could be judged.
    """
    from testbed.fabric.survey import survey
    from testbed.spec.load import load_topology

    result = survey(load_topology(plan, settings), seen)
    if as_json:
        print_json(_as_json(result))
    else:
        warn_of_skipped(result.skipped)
        _print(result)
    if result.differences.differ:
        sys.exit(ExitStatus.EXPECTATION_FAILED)
    if not result.differences.as_planned:
        sys.exit(ExitStatus.NOT_JUDGED)


def _name(end: "End") -> str:
    return str(end) if end.port else end.node


def _as_json(result: "Survey") -> dict[str, object]:
    found = result.differences
    lists = {"missing": found.missing, "unplanned": found.unplanned, "not_judged": found.not_judged}
    return {
        "differ": found.differ,
        "as_planned": found.as_planned,
        "miswired": [
            {key: end and _name(end) for key, end in it._asdict().items()} for it in found.miswired
        ],
        **{key: [list(map(_name, cable)) for cable in cables] for key, cables in lists.items()},
        "not_observed": result.not_observed,
        "ports_not_compared": result.ports_not_compared,
        "skipped": result.skipped,
    }


def _print(result: "Survey") -> None:
    found = result.differences
    miswired = [
        f"{_name(it.port)} leads to {_name(it.seen)}, not {_name(it.planned)}"
        + (f" (swapped with {_name(it.swapped_with)})" if it.swapped_with else "")
        for it in found.miswired
    ]
    missing, unplanned = (
        [f"{_name(a)} to {_name(b)}" for a, b in cables]
        for cables in (found.missing, found.unplanned)
    )
    sections = {"miswired": miswired, "missing": missing, "not in the plan": unplanned}
    counts = {title: len(lines) for title, lines in sections.items()}
    counts["not judged"] = len(found.not_judged)
    others = "".join(f", {number:,} {title}" for title, number in counts.items() if number)
    click.echo(f"{counted(found.as_planned, 'cable')} as planned{others}")
    for title, lines in sections.items():
        if lines:
            click.echo(f"\n{title}:\n  " + first_few(lines, _MOST_SHOWN, "\n  "))
    notes = (
        ("not observed, so judged only by what their neighbours saw", result.not_observed),
        (
            "compared without their ports' names, which are unlike the plan's",
            result.ports_not_compared,
        ),
    )
    for title, devices in notes:
        if devices:
            click.echo(f"\n{title}:\n  {first_few(devices, 12)}")
    if found.not_judged:
        cables = [f"{_name(a)} to {_name(b)}" for a, b in found.not_judged]
        title = "not judged, since neither end was observed, or the neighbour is unknown"
        click.echo(f"\n{title}:\n  " + first_few(cables, 5, "\n  "))
