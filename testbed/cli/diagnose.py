"""`testbed diagnose`"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from testbed.cli.output import json_option, print_json
from testbed.errors import InputError, printable
from testbed.text.wording import counted

if TYPE_CHECKING:
    from testbed.analysis.scoring.trial import TrialScore

_MOST_FINDINGS, _MOST_FAILURES = 5, 20


@click.command("diagnose")
@click.argument("results", type=Path, metavar="DIR")
@click.option("--trial", metavar="TRIAL", help="Only this one, by name or number, and in full.")
@click.option("--score", is_flag=True, help="Grade every method against what was injected.")
@json_option
def command(results: Path, trial: str | None, score: bool, as_json: bool) -> None:
    """Name the culprit in each trial of a run, with the evidence, from telemetry alone."""
    cards = _cards(results, trial)
    if as_json:
        print_json(_scores(cards) if score else _findings(cards))
    elif score:
        print_scores(cards)
    else:
        limit = None if trial else _MOST_FINDINGS
        click.echo("\n\n".join("\n".join(_finding_lines(card, limit)) for card in cards))


def print_scores(cards: list[TrialScore]) -> None:
    from testbed.analysis.scoring import totals
    from testbed.text.tables import format_table, wrap

    for grid in totals.grids(cards):
        click.echo("\n".join([*format_table(grid), "", grid.legend, ""]))
    failures = totals.failures(cards)
    for line in failures[:_MOST_FAILURES]:
        click.echo(wrap(line))
    if more := failures[_MOST_FAILURES:]:
        click.echo(f"and {len(more):,} more: see the column diagnosis of trials.csv")
    click.echo("\n" * bool(failures), nl=False)


def _cards(results: Path, trial: str | None) -> list[TrialScore]:
    from testbed.campaign.results import Folder

    manifest = (folder := Folder(results)).manifest()
    if not folder.trials():
        raise InputError(f"{results} has no journals, and a diagnosis needs them")
    if trial:
        entries = [folder.entry(folder.find(trial))]
    else:
        entries = list(folder.digest(manifest, fork=True).entries.values())
    for entry in entries:
        if entry.error:
            click.echo(printable(f"{entry.trial} failed: {entry.error}"), err=True)
    return [card for entry in entries for card in entry.rows.cards]


def _findings(cards: list[TrialScore]) -> dict[str, Any]:
    """The findings as JSON, ranked: the likeliest culprit of each trial first, then the second."""
    from testbed.health.symptoms import TROUBLES

    ranked = [
        (place, TROUBLES.index(finding.trouble), {"trial": card.trial} | asdict(finding))
        for card in cards
        for place, finding in enumerate(card.findings)
    ]
    found = [finding for *_, finding in sorted(ranked, key=lambda item: item[:2])]
    return {
        "findings": [finding for finding in found if finding["trouble"] != "watch"],
        "watch": [finding for finding in found if finding["trouble"] == "watch"],
        "caveats": sorted({caveat for card in cards for caveat in card.caveats}),
        "unexplained": [
            {"trial": card.trial, "evidence": card.slowdowns}
            for card in cards
            if card.slowdowns and not card.accusations
        ],
    }


def _scores(cards: list[TrialScore]) -> dict[str, Any]:
    from testbed.analysis.scoring import totals

    trials = [
        {"trial": it.trial, "scenario": it.scenario, "injected": it.truth, "grades": it.grades}
        for it in cards
    ]
    return {"methods": list(map(asdict, totals.method_scores(cards))), "trials": trials}


def _finding_lines(card: TrialScore, limit: int | None) -> Iterator[str]:
    yield printable(card.trial)
    if not card.accusations:
        yield "  no culprit found" if card.slowdowns else "  nothing found wrong"
        yield from map(_indented, card.slowdowns + card.caveats)
    for finding in card.findings[:limit]:
        yield printable(f"  {finding.culprit}: {finding.trouble}")
        yield from map(_indented, finding.evidence)
    if more := len(card.findings) - len(card.findings[:limit]):
        yield f"  and {counted(more, 'more finding')}: add --trial {card.trial.partition('-')[0]}"


def _indented(evidence: str) -> str:
    from testbed.text.tables import wrap

    return wrap(evidence, "    - ")
