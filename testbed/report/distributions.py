"""Every fault's detection, stall and recovery, by kind of fault and contender."""

import math
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from testbed.analysis import pairs
from testbed.analysis.estimates import estimate
from testbed.analysis.tables import Tables
from testbed.report.plotting import (
    FLOOR_MS,
    LOST,
    Figure,
    Json,
    colours,
    heading,
    panels,
    text,
    time_axis,
)
from testbed.spec.units import MS
from testbed.text.durations import format_duration

_MOST_DOTS, _MOST_GROUPS = 150, 24
_CAPTION = (
    "A dot is a fault, and a bar is the median. An arrow was cut short, so is a lower bound. "
    "Faults that were missed, or that killed the job, are counted in red, and count as endless in "
    f"the median. A row of over {_MOST_DOTS} faults shows evenly spaced ones, and at most "
    f"{_MOST_GROUPS} groups are drawn."
)


def figure(tables: Tables) -> Figure | None:
    samples = {
        metric: dict(islice(pairs.groups(tables, metric), _MOST_GROUPS))
        for metric in pairs.MEASURES
    }
    if not (samples := {metric: kinds for metric, kinds in samples.items() if kinds}):
        return None
    palette = colours(tables)
    lanes: list[tuple[str, str | None]] = []
    for kind in dict.fromkeys(kind for kinds in samples.values() for kind in kinds):
        lanes += [(kind, None), *((kind, name) for name in palette)]
    labels = [text(name) if name else f"<b>{text(_brief(kind))}</b>" for kind, name in lanes]
    down = {"tickvals": list(range(len(lanes))), "ticktext": labels, "showgrid": False}
    layout: Json = {"height": 70 + 22 * len(lanes), "annotations": [], "showlegend": False}
    layout["yaxis"] = down | {"range": [len(lanes) - 0.3, -0.7], "fixedrange": True}
    data: list[Json] = []
    for number, (metric, domain) in enumerate(
        zip(samples, panels(len(samples), 0.09), strict=True), 1
    ):
        values = [value for rows in samples[metric].values() for value in rows["least"]]
        layout[f"xaxis{number}"] = time_axis(values) | {"domain": domain, "anchor": "y"}
        layout["annotations"].append(heading(pairs.MEASURES[metric].capitalize(), sum(domain) / 2))
        for kind, its_rows in samples[metric].items():
            for name, rows in its_rows.groupby("contender", sort=False):
                lane = lanes.index((kind, str(name)))
                data += [
                    t | {"xaxis": f"x{number}"} for t in _traces(rows, lane, palette[str(name)])
                ]
                if lost := pairs.lost(rows, metric).sum():
                    word = "missed" if metric == "detect_ms" else "died"
                    layout["annotations"].append(_note(f"{lost} {word}", domain[1], lane))
    return Figure("Distributions", _CAPTION, data, layout | {"margin": {"r": 80}})


def _brief(kind: str) -> str:
    """A swept key's last step will do."""
    return re.sub(r"(?<=; )[\w.-]+\.(?=\w+=)", "", kind)


def _traces(rows: pd.DataFrame, lane: int, colour: str) -> Iterator[Json]:
    finite = rows[rows["least"] < math.inf].sort_values("least")
    if finite.empty:
        return
    dots = finite.iloc[np.linspace(0, len(finite) - 1, min(len(finite), _MOST_DOTS), dtype=int)]
    shapes = ["triangle-right" if open_ else "circle" for open_ in dots["least"] < dots["most"]]
    words = zip(dots["least"], dots["target"], dots["trial"], strict=True)
    yield {
        "x": dots["least"].clip(lower=FLOOR_MS).tolist(),
        "y": [round(lane + 0.5 * ((0.5 + 0.618 * n) % 1 - 0.5), 2) for n in range(len(dots))],
        "hovertext": [
            text(f"{format_duration(ms * MS)}: {target} in {trial}") for ms, target, trial in words
        ],
        "marker": {"color": colour, "symbol": shapes, "size": 8, "opacity": 0.7},
        "mode": "markers",
    }
    if (median := estimate(rows, "median", resampled=False).value.low) < math.inf:
        yield {
            "x": [max(FLOOR_MS, median)],
            "y": [lane],
            "hovertext": [f"median of {len(rows)}: {format_duration(median * MS)}"],
            "marker": {"symbol": "line-ns", "size": 12, "line": {"color": "#222", "width": 1.5}},
            "mode": "markers",
        }


def _note(words: str, x: float, lane: int) -> Json:
    place = {"xref": "paper", "x": x, "y": lane, "xanchor": "left"}
    return place | {"text": words, "showarrow": False, "font": {"color": LOST, "size": 11}}
