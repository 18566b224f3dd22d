"""The figures of a sweep: for each key and scenario, the metrics against the key's values."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import cycle, islice

import pandas as pd

from testbed.analysis.estimates import Estimate, estimate
from testbed.analysis.samples import sample, typical
from testbed.analysis.tables import Tables
from testbed.columns import Column, FaultColumn, PerFault, PerTrial
from testbed.columns.column import MS
from testbed.report.plotting import (
    FLOOR_MS,
    Figure,
    Json,
    colours,
    escape,
    heading,
    panels,
    time_axis,
)
from testbed.spec.sweep import Cell, positions

_METRICS: tuple[Column, ...] = (
    PerFault.detect_ms,
    PerFault.stall_ms,
    PerFault.recovery_ms,
    PerTrial.false_alarms,
)
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_MAX_FIGURES = 24
_CAPTION = (
    "Medians, and for false alarms means, with 95% intervals from three seeds up. An arrow is a "
    "lower bound. At never, most faults were missed, or killed the job."
)


def figures(tables: Tables) -> Iterator[Figure]:
    samples = {m: typical(sample(tables, m).rows) for m in _METRICS if tables.swept}
    wanted = ((key, name) for key in tables.swept for name in tables.trials["scenario"].unique())
    for key, scenario in islice(wanted, _MAX_FIGURES):
        chosen = {metric: rows[rows["scenario"] == scenario] for metric, rows in samples.items()}
        if chosen := {metric: rows for metric, rows in chosen.items() if len(rows)}:
            several = tables.trials["scenario"].nunique() > 1
            yield _figure(f"Sweep of {key}" + f": {scenario}" * several, key, chosen, tables)


def _figure(title: str, key: str, samples: Mapping[Column, pd.DataFrame], tables: Tables) -> Figure:
    xs, x_axis = _x_axis(list(tables.trials[key].dropna().unique()))
    others = [other for other in tables.swept if other != key]
    palette, data, in_legend = colours(tables), [], set()
    dashes: dict[tuple[object, ...], str] = defaultdict(cycle(_DASHES).__next__)
    layout: Json = {"height": 360, "annotations": [], "showlegend": True}
    layout["legend"] = {"orientation": "h", "y": -0.2, "yanchor": "top"}
    for number, (metric, domain) in enumerate(
        zip(samples, panels(len(samples), 0.07), strict=True), 1
    ):
        is_time, lines = metric.unit == MS, {}
        for line, rows in samples[metric].groupby(["contender", *others], sort=False):
            points = rows.groupby(key, sort=False)
            found = {xs[v]: estimate(group, "median" if is_time else "mean") for v, group in points}  # type: ignore[index]
            lines[line] = dict(sorted(found.items()))
        values = [point.value.low for line in lines.values() for point in line.values()]
        highest = max(1, *values)
        y_axis: Json = (
            _time_axis(values) if is_time else {"range": [-0.04 * highest, 1.3 * highest]}
        )
        layout[f"xaxis{number}"] = x_axis | {"domain": domain, "anchor": f"y{number}"}
        layout[f"yaxis{number}"] = y_axis | {"anchor": f"x{number}"}
        layout["annotations"].append(heading(_title(metric), sum(domain) / 2))
        for (contender, *rest), found in lines.items():
            name = escape(", ".join(map(str, (contender, *rest))))
            trace = _trace(
                metric,
                found,
                10 ** (y_axis["range"][1] - 0.1) if is_time else None,
                palette[str(contender)],
            )
            trace["line"]["dash"] = dashes[tuple(rest)]
            trace |= {"name": name, "legendgroup": name, "showlegend": name not in in_legend}
            data.append(trace | {"xaxis": f"x{number}", "yaxis": f"y{number}"})
            in_legend.add(name)
    return Figure(title, _CAPTION, data, layout)


def _title(metric: Column) -> str:
    return metric.heading.capitalize() + ("" if isinstance(metric, FaultColumn) else " in a trial")


def _time_axis(values_ms: list[float]) -> Json:
    axis = time_axis(values_ms)
    if math.inf in values_ms:
        axis["range"][1] += 0.4
        axis["tickvals"].append(10 ** (axis["range"][1] - 0.1))
        axis["ticktext"] = [*axis["ticktext"], "never"]
    return axis


def _x_axis(cells: list[Cell]) -> tuple[dict[Cell, float], Json]:
    """Each swept value's x, and the axis. Values that are not numbers are spaced evenly."""
    places = positions(cells) or list(map(float, range(len(cells))))
    is_wide = min(places) > 0 and max(places) >= 8 * min(places)
    ticks = {"tickvals": places, "ticktext": [escape(str(cell)[:24]) for cell in cells]}
    return dict(zip(cells, places, strict=True)), ticks | {"type": "log" if is_wide else "linear"}


def _trace(metric: Column, found: dict[float, Estimate], top_ms: float | None, colour: str) -> Json:
    """One curve. An infinite time is drawn at `top_ms`, which is None if the metric is a count."""

    def height(value: float) -> float:
        return min(top_ms, max(FLOOR_MS, value)) if top_ms else value

    ys, below, above, shapes, hovers = [], [], [], [], []
    for point in found.values():
        (low, high), (least, most) = point.value, point.interval or point.value
        ys.append(y := height(low))
        below.append(max(0, y - height(least)))
        above.append(max(0, height(most) - y) if low == high else 0)
        shapes.append("x" if low == math.inf else "triangle-up" if low < high else "circle")
        hovers.append(f"{metric.show(low) if top_ms else round(low, 2)}, from {point.count}")
    return {
        "x": list(found),
        "y": ys,
        "error_y": {"array": above, "arrayminus": below, "color": colour, "thickness": 1},
        "hovertext": hovers,
        "marker": {"color": colour, "symbol": shapes, "size": 8},
        "line": {"color": colour},
        "mode": "lines+markers",
    }
