"""report.html: one file that fetches nothing. Tables are HTML, and figures are drawn when seen."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import yaml

from testbed.analysis import overview, pairs
from testbed.analysis.gate import Gate
from testbed.analysis.headline import headline
from testbed.analysis.scoring import board
from testbed.analysis.scoring.card import Card
from testbed.analysis.tables import Tables
from testbed.report import alarms, curves, distributions
from testbed.report.digest import Digest
from testbed.report.templates import plotly, template

_ROOM_FOR_TIMELINES = 8_000_000  # bytes
_MOST_DIAGNOSES, _MOST_FINDINGS = 200, 5


def page(digest: Digest, manifest: Mapping[str, Any], gate: Gate) -> str:
    tables = digest.tables()
    drawn = [*curves.figures(tables), distributions.figure(tables), alarms.figure(tables)]
    figures = [figure for figure in drawn if figure]
    doubtful = tables.trials[tables.trials["status"] != "ok"].drop_duplicates(["trial", "reason"])
    return template("page.html").render(
        manifest=manifest,
        campaign=yaml.safe_dump(
            manifest["campaign"], sort_keys=False, allow_unicode=True, default_flow_style=None
        ),
        headline=headline(tables),
        gate=gate,
        wrong_sums=int(tables.trials["wrong_steps"].sum()),
        grids=overview.grids(tables),
        in_pairs=pairs.grid(tables),
        figures=figures,
        **_health(digest.cards),
        doubtful=doubtful.to_dict("records"),
        trials=tables.trials["trial"].nunique(),
        data={"figures": list(map(asdict, figures)), **_timelines(digest, tables)},
        plotly=plotly(),
    )


def _health(cards: list[Card]) -> dict[str, Any]:
    told = [card for card in cards if card.accusations or card.slowdowns]
    return {
        "diagnoses": told[:_MOST_DIAGNOSES],
        "caveats": sorted({caveat for card in cards for caveat in card.caveats}),
        "diagnosed": len(told),
        "most_findings": _MOST_FINDINGS,
        "scores": board.grids(cards),
        "failures": board.failures(cards)[:_MOST_DIAGNOSES],
    }


def _timelines(digest: Digest, tables: Tables) -> dict[str, Any]:
    """If there is not room for all, the largest are left out."""
    fabrics: dict[str, int] = {}
    kept, room = {}, _ROOM_FOR_TIMELINES
    for name, entry in sorted(digest.entries.items(), key=lambda item: len(item[1].replay or "")):
        if entry.replay and entry.drawing:
            size = len(entry.replay) + len(entry.drawing) * (entry.drawing not in fabrics)
            if size <= room:
                room -= size
                number = fabrics.setdefault(entry.drawing, len(fabrics))
                kept[name] = {"replay": entry.replay, "fabric": number}
    trials = [
        {"name": name, "label": label, "failed": not digest.entries[name].drawing}
        | kept.get(name, {})
        for name, label in _labels(tables)
    ]
    return {"trials": trials, "fabrics": list(map(json.loads, fabrics))}


def _labels(tables: Tables) -> Iterator[tuple[str, str]]:
    for row in tables.by_point().once().trials.to_dict("records"):
        what = f"{row['scenario']}; {row['detector']} + {row['response']}; seed {row['seed']}"
        state = row["outcome"] if row["status"] == "ok" else row["status"]
        yield row["trial"], f"{row['trial'].partition('-')[0]}: {what} ({state})"
