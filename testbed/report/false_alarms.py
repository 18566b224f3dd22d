"""The figure of each contender's detection time beside its false alarms.

Each contender has a lane of its own, so every dot is named and no two labels can meet.
"""

import math
from typing import NamedTuple

from testbed.analysis.estimates import Estimate, estimate
from testbed.analysis.samples import sample, typical
from testbed.analysis.summary import contenders
from testbed.analysis.summary.aggregates import show_estimate
from testbed.analysis.tables import Tables
from testbed.columns import PerFault, PerTrial
from testbed.report.plotting import (
    FLOOR_MS,
    LABELLED,
    PALETTE,
    RED,
    Figure,
    Json,
    escape,
    heading,
    lane_axis,
    panels,
    time_axis,
)
from testbed.text.wording import counted

_MAX_LANES = 32


class _Lane(NamedTuple):
    name: str
    detection: Estimate
    alarms: float
    """The mean number in a trial."""


def figure(tables: Tables) -> Figure | None:
    """Every detector sees carrier drop at once, so faults that leave it up are used if any do."""
    tables = contenders.by_setting_and_condition(tables)
    faults, trials = (
        typical(sample(tables, m).rows) for m in (PerFault.detect_ms, PerTrial.false_alarms)
    )
    dead = faults[faults["class"] != "degraded"]
    silent = dead[dead["mode"].isin(["silent", "one-way"])]
    if (faults := next((rows for rows in (silent, dead) if len(rows)), faults)).empty:
        return None
    alarms = trials.groupby("contender")["least"].mean()
    lanes = [
        _Lane(str(name), estimate(rows, "median", resampled=False), float(alarms[name]))
        for name, rows in faults.groupby("contender", sort=False)
    ]
    lanes.sort(key=lambda lane: lane.detection.value)
    caption = (
        f"The median over {'the faults that left carrier up' if len(silent) else 'all faults'}, "
        "quickest first. No false alarm in a short run does not show that there are none."
    )
    if undrawn := lanes[_MAX_LANES:]:
        caption += f" Not drawn: {counted(len(undrawn), 'slower contender')}."
    return Figure("Latency against false alarms", caption, *_panels(lanes[:_MAX_LANES]))


def _panels(lanes: list[_Lane]) -> tuple[list[Json], Json]:
    left, right = panels(2, 0.08)
    y_axis, lanes_px = lane_axis([lane.name for lane in lanes], 30)
    timed = {n: it.detection for n, it in enumerate(lanes) if it.detection.value.low < math.inf}
    times_ms = [max(FLOOR_MS, median.value.low) for median in timed.values()]
    x_axis = time_axis(times_ms, most_ticks=5)
    dots = {
        "x": times_ms,
        "y": list(timed),
        "text": [escape(show_estimate(PerFault.detect_ms, median)) for median in timed.values()],
        "marker": {"color": PALETTE[0], "size": 10},
    }
    missed = [n for n in range(len(lanes)) if n not in timed]
    misses = {
        "x": [10 ** x_axis["range"][1]] * len(missed),
        "y": missed,
        "text": "missed most",
        "textfont": {"color": RED},
        "textposition": "middle left",
        "mode": "text",
    }
    raised = {n: lane.alarms for n, lane in enumerate(lanes) if lane.alarms}
    bars = {"type": "bar", "orientation": "h", "x": list(raised.values()), "y": list(raised)}
    counts = {
        "x": [lane.alarms for lane in lanes],
        "y": list(range(len(lanes))),
        "text": [f" {round(lane.alarms, 2):g}" for lane in lanes],
        "textposition": "middle right",
        "mode": "text",
    }
    data: list[Json] = [
        dots | LABELLED,
        misses,
        bars | {"xaxis": "x2", "width": 0.5, "marker": {"color": RED}},
        counts | {"xaxis": "x2"},
    ]
    count_axis = {"range": [0, 1.25 * max(raised.values(), default=1)], "visible": False}
    return data, {
        "height": 72 + lanes_px,
        "showlegend": False,
        "yaxis": y_axis,
        "xaxis": x_axis | {"domain": left},
        "xaxis2": count_axis | {"domain": right, "anchor": "y"},
        "annotations": [
            heading(PerFault.detect_ms.heading.capitalize(), sum(left) / 2),
            heading("False alarms in a trial", sum(right) / 2),
        ],
    }
