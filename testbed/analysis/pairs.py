"""Each contender against the quickest, fault by fault, over the faults that both of them met."""

import math
from collections.abc import Iterator

import pandas as pd

from testbed.analysis import estimates
from testbed.analysis.estimates import FEWEST_TRIALS
from testbed.analysis.samples import paired, sample, typical
from testbed.analysis.scorecard import time_cell
from testbed.analysis.tables import Tables
from testbed.text.tables import TextTable

MEASURES = {"detect_ms": "detection", "stall_ms": "stall", "recovery_ms": "recovery"}

_HEADER = ["detector", "faults", "trials", "median", "p95", "endless", "ratio", "95%", "slower in"]
_LEGEND = (
    "endless: faults that were missed, or that killed the job. ratio: of the "
    "medians, to the quickest's on the same faults. 95%: its interval, by resampling trials, of "
    f"which it needs {FEWEST_TRIALS}. A p95 needs 20 faults. Inconclusive trials are left out."
)


def groups(tables: Tables, metric: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """A sample's rows by kind of fault and point. Silent ones tell detectors apart."""
    rows = sample(tables, metric).rows
    hidden = rows["mode"].isin(["silent", "one-way"]) & ~rows["class"].isin(["degraded", "stress"])
    kinds = rows["class"].fillna("other") + hidden.map({True: ", silent", False: ""}).astype(object)
    for key in tables.swept:
        kinds += f"; {key}=" + rows[key].astype(str).astype(object)
    for kind, its_rows in rows.groupby(kinds, sort=False):
        if len(counted := typical(its_rows)):
            yield str(kind), counted


def lost(rows: pd.DataFrame, metric: str) -> "pd.Series[bool]":
    return (rows["least"] == math.inf) if metric == "detect_ms" else rows["outcome"] == "died"


def grid(tables: Tables) -> TextTable:
    table = []
    for metric, measure in MEASURES.items():
        for kind, rows in groups(tables, metric):
            by_name = dict(iter(rows.groupby("contender", sort=False)))
            best = min(by_name, key=lambda name: by_name[name]["most"].median())
            table.append([f"{measure.capitalize()}: {kind}"])
            for name, its_rows in by_name.items():
                rivalry = (
                    _against(its_rows, by_name[best]) if name != best else ["quickest", "", ""]
                )
                table.append([str(name), *_alone(its_rows, metric), *rivalry])
    return TextTable("In pairs", _HEADER, table, _LEGEND, ends_in_words=False)


def _alone(rows: pd.DataFrame, metric: str) -> list[str]:
    median, tail = (estimates.estimate(rows, stat, resampled=False) for stat in ("median", "p95"))
    counts = median.count, median.trials
    return [*map(str, counts), time_cell(median), time_cell(tail), str(lost(rows, metric).sum())]


def _against(ours: pd.DataFrame, theirs: pd.DataFrame) -> list[str]:
    over, under = paired(ours, theirs)
    if over.empty:
        return ["no pair", "", ""]
    found = estimates.ratio(over, under, "median")
    low, high = found.value
    value = _times(low) if low == high else f">{_times(low)}" if low else "-"
    interval = " to ".join(map(_times, found.interval)) if found.interval else "too few"
    return [value, interval, f"{(over['least'] > under['most']).sum()} of {len(over)}"]


def _times(ratio: float) -> str:
    return "∞" if ratio == math.inf else f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.1f}×"
