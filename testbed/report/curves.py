"""A sweep's curves: for each key and scenario, the contenders' figures against its values."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, islice

import pandas as pd

from testbed.analysis.estimates import Estimate, estimate
from testbed.analysis.samples import sample, typical
from testbed.analysis.tables import Tables
from testbed.report.plotting import (
    FLOOR_MS,
    Figure,
    Json,
    colours,
    heading,
    panels,
    text,
    time_axis,
)
from testbed.spec.sweep import Cell, positions
from testbed.spec.units import MS
from testbed.text.durations import format_duration

_MEASURES = {
    "detect_ms": "Detection",
    "stall_ms": "Stall",
    "recovery_ms": "Recovery",
    "false_alarms": "False alarms in a trial",
}
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_MOST_FIGURES = 24
_CAPTION = (
    "Medians, and for false alarms means, with 95% intervals from three seeds up. An arrow is a "
    "lower bound. At never, most faults were missed, or killed the job."
)


def figures(tables: Tables) -> Iterator[Figure]:
    samples = {m: typical(sample(tables, m).rows) for m in _MEASURES if tables.swept}
    wanted = ((key, name) for key in tables.swept for name in tables.trials["scenario"].unique())
    for key, scenario in islice(wanted, _MOST_FIGURES):
        its = {metric: rows[rows["scenario"] == scenario] for metric, rows in samples.items()}
        if its := {metric: rows for metric, rows in its.items() if len(rows)}:
            several = tables.trials["scenario"].nunique() > 1
            yield _figure(f"Sweep of {key}" + f": {scenario}" * several, key, its, tables)


def _figure(title: str, key: str, samples: dict[str, pd.DataFrame], tables: Tables) -> Figure:
    xs, across = _axis(list(tables.trials[key].dropna().unique()))
    others = [other for other in tables.swept if other != key]
    palette, data, named = colours(tables), [], set()
    dashes: dict[tuple[object, ...], str] = defaultdict(cycle(_DASHES).__next__)
    layout: Json = {"height": 360, "annotations": [], "showlegend": True}
    layout["legend"] = {"orientation": "h", "y": -0.2, "yanchor": "top"}
    for number, (metric, domain) in enumerate(
        zip(samples, panels(len(samples), 0.07), strict=True), 1
    ):
        is_time, lines = metric.endswith("_ms"), {}
        for line, rows in samples[metric].groupby(["contender", *others], sort=False):
            points = rows.groupby(key, sort=False)
            found = {xs[v]: estimate(its, "median" if is_time else "mean") for v, its in points}  # type: ignore[index]
            lines[line] = dict(sorted(found.items()))
        values = [one.value.low for line in lines.values() for one in line.values()]
        most = max(1, *values)
        up: Json = _time_axis(values) if is_time else {"range": [-0.04 * most, 1.3 * most]}
        layout[f"xaxis{number}"] = across | {"domain": domain, "anchor": f"y{number}"}
        layout[f"yaxis{number}"] = up | {"anchor": f"x{number}"}
        layout["annotations"].append(heading(_MEASURES[metric], sum(domain) / 2))
        for (contender, *rest), found in lines.items():
            name = text(", ".join(map(str, (contender, *rest))))
            trace = _trace(
                found, 10 ** (up["range"][1] - 0.1) if is_time else None, palette[str(contender)]
            )
            trace["line"]["dash"] = dashes[tuple(rest)]
            trace |= {"name": name, "legendgroup": name, "showlegend": name not in named}
            data.append(trace | {"xaxis": f"x{number}", "yaxis": f"y{number}"})
            named.add(name)
    return Figure(title, _CAPTION, data, layout)


def _time_axis(values_ms: list[float]) -> Json:
    axis = time_axis(values_ms)
    if math.inf in values_ms:
        axis["range"][1] += 0.4
        axis["tickvals"].append(10 ** (axis["range"][1] - 0.1))
        axis["ticktext"] = [*axis["ticktext"], "never"]
    return axis


def _axis(cells: list[Cell]) -> tuple[dict[Cell, float], Json]:
    """Where each value goes. Those that are not numbers go side by side, as they were written."""
    places = positions(cells) or list(map(float, range(len(cells))))
    is_wide = min(places) > 0 and max(places) >= 8 * min(places)
    ticks = {"tickvals": places, "ticktext": [text(str(cell)[:24]) for cell in cells]}
    return dict(zip(cells, places, strict=True)), ticks | {"type": "log" if is_wide else "linear"}


def _trace(found: dict[float, Estimate], top_ms: float | None, colour: str) -> Json:
    """`top_ms` is where a time that is endless goes. It is None for a count."""

    def height(value: float) -> float:
        return min(top_ms, max(FLOOR_MS, value)) if top_ms else value

    ys, below, above, shapes, words = [], [], [], [], []
    for one in found.values():
        (low, high), (least, most) = one.value, one.interval or one.value
        ys.append(y := height(low))
        below.append(max(0, y - height(least)))
        above.append(max(0, height(most) - y) if low == high else 0)
        shapes.append("x" if low == math.inf else "triangle-up" if low < high else "circle")
        words.append(f"{format_duration(low * MS) if top_ms else round(low, 2)}, from {one.count}")
    return {
        "x": list(found),
        "y": ys,
        "error_y": {"array": above, "arrayminus": below, "color": colour, "thickness": 1},
        "hovertext": words,
        "marker": {"color": colour, "symbol": shapes, "size": 8},
        "line": {"color": colour},
        "mode": "lines+markers",
    }
