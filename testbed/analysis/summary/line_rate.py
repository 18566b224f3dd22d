"""The summary's table of each stall and outcome, beside the simulated one at line rate."""

import pandas as pd

from testbed.analysis.job.impact import OUTCOMES
from testbed.analysis.summary.aggregates import Aggregate, Aggregator, show_estimate
from testbed.analysis.summary.declaration import SummaryColumn, SummaryTable
from testbed.analysis.tables import Tables, is_censored, with_row_names
from testbed.columns import FaultColumn, PerFault, PerTrial
from testbed.text.tables import TextTable


def _stall(heading: str, metric: FaultColumn) -> SummaryColumn[Aggregate]:
    return SummaryColumn(
        heading,
        f"The median `{metric.name}`",
        lambda group: show_estimate(metric, group.median(metric)),
    )


def _outcome(heading: str, column: str) -> SummaryColumn[Aggregate]:
    return SummaryColumn(heading, f"The worst `{column}`", lambda it: _worst(it.all_trials, column))


def _worst(trials: pd.DataFrame, column: str) -> str:
    if (outcomes := trials[column].dropna()).empty:
        return "-"
    worst = str(max(outcomes, key=OUTCOMES.index))
    stalled = (is_censored(trials, column) & (trials[column] == worst)).any()
    share = f" {(outcomes == worst).sum()}/{len(outcomes)}" if len(outcomes) > 1 else ""
    return ">" * bool(stalled) + worst + share


TABLE = SummaryTable(
    title="At line rate, simulated",
    description="For RoCE at a rate that stands for a faster one. Its rows are the comparison's.",
    name_heading="scenario / detector",
    columns=[
        _stall("lab stall", PerFault.stall_ms),
        _stall("line-rate stall", PerFault.line_rate_stall_ms),
        SummaryColumn(
            "line-rate goodput",
            "The mean `line_rate_goodput`",
            lambda group: PerTrial.line_rate_goodput.show(group.trials["line_rate_goodput"].mean()),
        ),
        _outcome("lab outcome", "outcome"),
        _outcome("line-rate outcome", "line_rate_outcome"),
    ],
    legend=(
        "line-rate: the same trials simulated at the speed that the links stand for, with sizes "
        "scaled to match. Where the two differ, this is the figure to read."
    ),
    ends_in_words=False,
)


def table(tables: Tables) -> TextTable | None:
    if tables.trials["line_rate_outcome"].isna().all():
        return None
    trials = with_row_names(tables.trials)
    return TABLE.fill(Aggregator(tables).by_scenario(trials[trials["transport"] != "TCP"]))
