"""The figure of every fault's detection, stall and recovery, by class of fault and contender."""

import math
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from testbed.analysis.estimates import estimate
from testbed.analysis.summary import pairs
from testbed.analysis.tables import Tables
from testbed.columns import FaultColumn
from testbed.report.plotting import (
    FLOOR_MS,
    RED,
    Figure,
    Json,
    colours,
    escape,
    heading,
    panels,
    time_axis,
)

_MAX_DOTS, _MAX_GROUPS = 150, 24
_CAPTION = (
    "A dot is a fault, and a bar is the median. An arrow was cut short, so is a lower bound. "
    "Faults that were missed, or that killed the job, are counted in red, and count as endless in "
    f"the median. A row of over {_MAX_DOTS} faults shows evenly spaced ones, and at most "
    f"{_MAX_GROUPS} groups are drawn."
)


def figure(tables: Tables) -> Figure | None:
    samples = {
        metric: dict(islice(pairs.groups(tables, metric), _MAX_GROUPS)) for metric in pairs.METRICS
    }
    if not (samples := {metric: groups for metric, groups in samples.items() if groups}):
        return None
    palette = colours(tables)
    lanes: list[tuple[str, str | None]] = []
    for group in dict.fromkeys(group for groups in samples.values() for group in groups):
        lanes += [(group, None), *((group, name) for name in palette)]
    labels = [
        escape(name) if name else f"<b>{escape(_short_name(group))}</b>" for group, name in lanes
    ]
    y_axis = {"tickvals": list(range(len(lanes))), "ticktext": labels, "showgrid": False}
    layout: Json = {"height": 70 + 22 * len(lanes), "annotations": [], "showlegend": False}
    layout["yaxis"] = y_axis | {"range": [len(lanes) - 0.3, -0.7], "fixedrange": True}
    data: list[Json] = []
    for number, (metric, domain) in enumerate(
        zip(samples, panels(len(samples), 0.09), strict=True), 1
    ):
        values = [value for rows in samples[metric].values() for value in rows["least"]]
        layout[f"xaxis{number}"] = time_axis(values) | {"domain": domain, "anchor": "y"}
        layout["annotations"].append(heading(metric.heading.capitalize(), sum(domain) / 2))
        for group, group_rows in samples[metric].items():
            for name, rows in group_rows.groupby("contender", sort=False):
                lane = lanes.index((group, str(name)))
                data += [
                    t | {"xaxis": f"x{number}"}
                    for t in _traces(metric, rows, lane, palette[str(name)])
                ]
                if endless := pairs.is_endless(rows, metric).sum():
                    word = "missed" if metric.is_detection_time else "died"
                    layout["annotations"].append(_note(f"{endless} {word}", domain[1], lane))
    return Figure("Distributions", _CAPTION, data, layout | {"margin": {"r": 80}})


def _short_name(group: str) -> str:
    """Shorten each swept key in a group's name to its last component."""
    return re.sub(r"(?<=; )[\w.-]+\.(?=\w+=)", "", group)


def _traces(metric: FaultColumn, rows: pd.DataFrame, lane: int, colour: str) -> Iterator[Json]:
    finite = rows[rows["least"] < math.inf].sort_values("least")
    if finite.empty:
        return
    dots = finite.iloc[np.linspace(0, len(finite) - 1, min(len(finite), _MAX_DOTS), dtype=int)]
    shapes = [
        "triangle-right" if censored else "circle" for censored in dots["least"] < dots["most"]
    ]
    hovers = zip(dots["least"], dots["target"], dots["trial"], strict=True)
    yield {
        "x": dots["least"].clip(lower=FLOOR_MS).tolist(),
        "y": [round(lane + 0.5 * ((0.5 + 0.618 * n) % 1 - 0.5), 2) for n in range(len(dots))],
        "hovertext": [
            escape(f"{metric.show(ms)}: {target} in {trial}") for ms, target, trial in hovers
        ],
        "marker": {"color": colour, "symbol": shapes, "size": 8, "opacity": 0.7},
        "mode": "markers",
    }
    if (median := estimate(rows, "median", resampled=False).value.low) < math.inf:
        yield {
            "x": [max(FLOOR_MS, median)],
            "y": [lane],
            "hovertext": [f"median of {len(rows)}: {metric.show(median)}"],
            "marker": {"symbol": "line-ns", "size": 12, "line": {"color": "#222", "width": 1.5}},
            "mode": "markers",
        }


def _note(words: str, x: float, lane: int) -> Json:
    place = {"xref": "paper", "x": x, "y": lane, "xanchor": "left"}
    return place | {"text": words, "showarrow": False, "font": {"color": RED, "size": 11}}
