"""The summary's table of throughput, for a campaign whose jobs compete for their links."""

import pandas as pd

from testbed.analysis.scorecard import Scorecards
from testbed.analysis.tables import Tables
from testbed.text.tables import TextTable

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


def grid(tables: Tables, names: "pd.Series[str]") -> TextTable | None:
    """Medians, and the mean goodput, by scenario and name. `names` has one for each trial's row."""
    trials = tables.trials
    queues_acted = trials[["queue_drops", "ecn_marks"]].sum().any()
    if not (
        trials["job"].nunique() > 1 or tables.faults["kind"].isin(_KINDS).any() or queues_acted
    ):
        return None
    table, scorecards = [], Scorecards(tables)
    for scenario, its_trials in trials.assign(name=names).groupby("scenario", sort=False):
        table.append([str(scenario)])
        for name, ran in its_trials.groupby("name", sort=False):
            card = scorecards.of(ran)
            values = card.trials[[column for column, _ in _FIGURES.values()]].median().to_dict()
            values["goodput"] = card.goodput
            cells = (_cell(values[column], form) for column, form in _FIGURES.values())
            table.append([str(name), *cells])
    return TextTable("Throughput", ["scenario / detector", *_FIGURES], table, _LEGEND, False)


def _cell(value: float | None, form: str) -> str:
    return "-" if pd.isna(value) else form.format(value)
