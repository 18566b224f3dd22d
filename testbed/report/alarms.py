"""What each detector's speed costs in false alarms."""

import math

from testbed.analysis.estimates import estimate
from testbed.analysis.samples import sample, typical
from testbed.analysis.tables import Tables
from testbed.report.plotting import FLOOR_MS, Figure, Json, colours, text, time_axis
from testbed.spec.units import MS
from testbed.text.durations import format_duration


def figure(tables: Tables) -> Figure | None:
    """Any detector sees carrier drop at once, so where some faults leave it up, those are used."""
    faults, trials = (typical(sample(tables, m).rows) for m in ("detect_ms", "false_alarms"))
    dead = faults[faults["class"] != "degraded"]
    silent = dead[dead["mode"].isin(["silent", "one-way"])]
    if (faults := next((rows for rows in (silent, dead) if len(rows)), faults)).empty:
        return None
    keys = [key for key in tables.swept if key.startswith("detectors")]
    data: list[Json] = []
    blind = []
    for name, colour in colours(tables).items():
        alarms = dict(
            iter(trials[trials["contender"] == name].groupby(["contender", *keys], sort=False))
        )
        points = []
        for point, rows in faults[faults["contender"] == name].groupby(
            ["contender", *keys], sort=False
        ):
            median = estimate(rows, "median", resampled=False).value.low
            label = ", ".join(map(str, point))
            if median == math.inf:
                blind.append(label)
            else:
                points.append((max(FLOOR_MS, median), float(alarms[point]["least"].mean()), label))
        if points:
            data.append(_trace(name, colour, points))
    caption = (
        f"The median over {'the faults that left carrier up' if len(silent) else 'all faults'}. "
    )
    caption += (
        "Lower left is better. No false alarm in a short run does not show that there are none."
    )
    caption += f" Not drawn, since they missed most: {'; '.join(blind)}." * bool(blind)
    most = max((y for trace in data for y in trace["y"]), default=0) or 1
    layout = {
        "height": 340,
        "xaxis": time_axis([x for trace in data for x in trace["x"]])
        | {"title": {"text": "detection"}},
        "yaxis": {
            "title": {"text": "false alarms in a trial"},
            "range": [-0.08 * most, 1.15 * most],
        },
        "showlegend": True,
    }
    return Figure("Latency against false alarms", caption, data, layout)


def _trace(name: str, colour: str, points: list[tuple[float, float, str]]) -> Json:
    return {
        "name": text(name),
        "x": [ms for ms, _, _ in points],
        "y": [alarms for _, alarms, _ in points],
        "hovertext": [
            text(f"{label}: {format_duration(ms * MS)}, {alarms:.3g}")
            for ms, alarms, label in points
        ],
        "marker": {"color": colour, "size": 12, "opacity": 0.85},
        "mode": "markers",
    }
