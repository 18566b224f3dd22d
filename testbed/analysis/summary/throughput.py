"""The summary's table of throughput, for a campaign whose jobs compete for their links."""

from testbed.analysis.fault_traits import kinds_with
from testbed.analysis.summary.aggregates import MEAN_GOODPUT, Aggregator, median_over_trials
from testbed.analysis.summary.declaration import SummaryTable
from testbed.analysis.tables import Tables, with_row_names
from testbed.columns import PerTrial
from testbed.text.tables import TextTable

_KINDS = kinds_with(lambda traits: traits.congests)

TABLE = SummaryTable(
    title="Throughput",
    description=(
        "For a campaign with several jobs, a congestion fault, or a queue that dropped or marked. "
        "A row for each scenario, contender and job."
    ),
    name_heading="scenario / detector",
    columns=[
        median_over_trials(PerTrial.ideal_step_ms),
        median_over_trials(PerTrial.baseline_step_ms),
        median_over_trials(PerTrial.busbw_mbit),
        MEAN_GOODPUT,
        median_over_trials(PerTrial.queue_drops),
        median_over_trials(PerTrial.ecn_marks),
    ],
    legend=(
        "busbw is the baseline's, and goodput is against it. "
        "Drops and marks are the whole fabric's."
    ),
    ends_in_words=False,
)


def table(tables: Tables) -> TextTable | None:
    trials = tables.trials
    queues_acted = trials[["queue_drops", "ecn_marks"]].sum().any()
    if not (
        trials["job"].nunique() > 1 or tables.faults["kind"].isin(_KINDS).any() or queues_acted
    ):
        return None
    return TABLE.fill(Aggregator(tables).by_scenario(with_row_names(trials)))
