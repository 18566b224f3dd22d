"""The figure of each contender's detection time against its false alarms."""

import math

from testbed.analysis.estimates import estimate
from testbed.analysis.samples import sample, typical
from testbed.analysis.tables import Tables
from testbed.columns import PerFault, PerTrial
from testbed.report.plotting import FLOOR_MS, Figure, Json, colours, escape, time_axis


def figure(tables: Tables) -> Figure | None:
    """Every detector sees carrier drop at once, so faults that leave it up are used if any do."""
    faults, trials = (
        typical(sample(tables, m).rows) for m in (PerFault.detect_ms, PerTrial.false_alarms)
    )
    dead = faults[faults["class"] != "degraded"]
    silent = dead[dead["mode"].isin(["silent", "one-way"])]
    if (faults := next((rows for rows in (silent, dead) if len(rows)), faults)).empty:
        return None
    keys = [key for key in tables.swept if key.startswith("detectors")]
    data: list[Json] = []
    undrawn = []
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
                undrawn.append(label)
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
    caption += f" Not drawn, since they missed most: {'; '.join(undrawn)}." * bool(undrawn)
    highest = max((y for trace in data for y in trace["y"]), default=0) or 1
    layout = {
        "height": 340,
        "xaxis": time_axis([x for trace in data for x in trace["x"]])
        | {"title": {"text": PerFault.detect_ms.heading}},
        "yaxis": {
            "title": {"text": "false alarms in a trial"},
            "range": [-0.08 * highest, 1.15 * highest],
        },
        "showlegend": True,
    }
    return Figure("Latency against false alarms", caption, data, layout)


def _trace(name: str, colour: str, points: list[tuple[float, float, str]]) -> Json:
    return {
        "name": escape(name),
        "x": [ms for ms, _, _ in points],
        "y": [alarms for _, alarms, _ in points],
        "hovertext": [
            escape(f"{label}: {PerFault.detect_ms.show(ms)}, {alarms:.3g}")
            for ms, alarms, label in points
        ],
        "marker": {"color": colour, "size": 12, "opacity": 0.85},
        "mode": "markers",
    }
