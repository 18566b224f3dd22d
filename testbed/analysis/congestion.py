"""The summary's table of throughput, for a campaign whose jobs compete for their links."""

import pandas as pd

from testbed.analysis.grid import Grid
from testbed.analysis.tables import Tables

_KINDS = ("incast", "elephant", "queue")
_FIGURES = {
    "ideal step": ("ideal_step_ms", "{:.0f} ms"),
    "baseline": ("baseline_step_ms", "{:.0f} ms"),
    "busbw": ("busbw_mbit", "{:.1f} Mbit"),
    "goodput": ("goodput", "{:.2f}"),
    "drops": ("queue_drops", "{:.0f}"),
    "marks": ("ecn_marks", "{:.0f}"),
}
_LEGEND = (
    "busbw is the baseline's, and goodput is against it. Drops and marks are the whole fabric's."
)


def grid(tables: Tables, names: "pd.Series[str]") -> Grid | None:
    """Medians for each scenario and name. `names` has one for each row of the trials."""
    trials = tables.trials
    queues_acted = trials[["queue_drops", "ecn_marks"]].sum().any()
    if not (
        trials["job"].nunique() > 1 or tables.faults["kind"].isin(_KINDS).any() or queues_acted
    ):
        return None
    table = []
    for scenario, its_trials in trials.assign(name=names).groupby("scenario", sort=False):
        table.append([str(scenario)])
        for name, ran in its_trials.groupby("name", sort=False):
            cells = (_median(ran[column], form) for column, form in _FIGURES.values())
            table.append([str(name), *cells])
    return Grid("Throughput", ["scenario / detector", *_FIGURES], table, _LEGEND, False)


def _median(values: "pd.Series[float]", form: str) -> str:
    return form.format(values.median()) if values.notna().any() else "-"
