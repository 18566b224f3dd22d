"""Medians and totals for a group of trials, such as one detector's trials in one scenario.

Every summary table and the headline take their figures from here. These use the same samples as
the gate, so one quantity has one value wherever it is shown.
"""

from collections.abc import Callable, Iterator
from functools import cache, cached_property

import pandas as pd

from testbed.analysis.estimates import Estimate, estimate
from testbed.analysis.fault_traits import kinds_with
from testbed.analysis.samples import sample, typical
from testbed.analysis.summary.declaration import SummaryColumn
from testbed.analysis.tables import Tables, is_censored
from testbed.columns import Column, FaultColumn, PerTrial, TrialColumn

TOO_FEW = "too few"


class Aggregator:
    """Makes the aggregates of one campaign, and takes each metric's sample only once."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._index = cache(self._index_by_trial)

    def of(self, trials: pd.DataFrame) -> "Aggregate":
        return Aggregate(trials, self._index)

    def by_scenario(self, trials: pd.DataFrame) -> Iterator[tuple[object, "Aggregate | None"]]:
        """Rows for a table: each scenario as a heading, and then an aggregate for each `name`."""
        for scenario, of_scenario in trials.groupby("scenario", sort=False):
            yield scenario, None
            for name, group in of_scenario.groupby("name", sort=False):
                yield name, self.of(group)

    def shown(self, trials: pd.DataFrame) -> pd.DataFrame:
        """The trials that the comparison table takes its figures from, all marked as sound."""
        keys = ["scenario", *self._tables.swept, "detector", "response", "job"]
        sound = trials["status"] == "ok"
        has_any = sound.groupby([trials[key] for key in keys], dropna=False).transform("any")
        return trials[sound | ~has_any].assign(status="ok")

    def _index_by_trial(self, metric: FaultColumn | None) -> "_RowsByTrial":
        """A metric's sample, or with no metric the whole table of faults."""
        if metric is None:
            return _RowsByTrial(self._tables.faults)
        return _RowsByTrial(sample(self._tables, metric, include_unsound=True).rows)


class _RowsByTrial:
    def __init__(self, rows: pd.DataFrame) -> None:
        self._rows, self._positions = rows, rows.groupby("trial").indices

    def of(self, trials: pd.DataFrame) -> pd.DataFrame:
        names = trials["trial"].unique()
        return self._rows.iloc[[int(at) for name in names for at in self._positions.get(name, ())]]


class Aggregate:
    def __init__(
        self, trials: pd.DataFrame, index: Callable[[FaultColumn | None], _RowsByTrial]
    ) -> None:
        self.all_trials, self._index = trials, index
        sound = trials[trials["status"] == "ok"]
        self.trials = sound if len(sound) else trials
        """The trials that the figures come from: the sound ones, or all if none is sound."""

    def split(self, column: str) -> dict[object, "Aggregate"]:
        groups = self.all_trials.groupby(column, sort=False)
        return {value: Aggregate(trials, self._index) for value, trials in groups}

    @cached_property
    def faults(self) -> pd.DataFrame:
        return self._of_own_jobs(self._index(None).of(self.trials))

    @cached_property
    def counted_faults(self) -> pd.DataFrame:
        """The faults that a table counts. Stress is one only if there is no other fault."""
        faults = without_lock_losses(self.faults)
        real = faults[faults["class"] != "stress"]
        return real if len(real) else faults

    def median(self, metric: FaultColumn, among: pd.DataFrame | None = None) -> Estimate | None:
        """The median over the typical faults, or over those of them that are in `among`."""
        rows = self._index(metric).of(self.trials)
        if metric.is_per_job:
            rows = self._of_own_jobs(rows)
        if among is not None:
            rows = rows.merge(among[["trial", "fault"]].drop_duplicates())
        rows = typical(rows)
        return estimate(rows, "median", resampled=False) if len(rows) else None

    def trial_median(self, column: TrialColumn) -> float | None:
        values = self.trials[column.name].dropna()
        return float(values.median()) if len(values) else None

    @property
    def goodput(self) -> float | None:
        """The mean, so that one death among many good trials shows. Scenarios have equal weight."""
        values = self.trials.groupby("scenario")["goodput"].mean().dropna()
        return float(values.mean()) if len(values) else None

    @property
    def goodput_is_bounded(self) -> bool:
        """Whether `goodput` is only an upper bound."""
        return bool(is_censored(self.trials, PerTrial.goodput.name).any())

    @property
    def unexplained_share(self) -> float:
        """The share of the trials' time that was lost with no known cause."""
        unexplained_ms = self.trials["unexplained_ms"].sum()
        lost_ms = (
            unexplained_ms + self.trials["false_alarm_ms"].sum() + self.faults["lost_ms"].sum()
        )
        return float((1 - (self.goodput or 0)) * unexplained_ms / lost_ms) if lost_ms > 0 else 0

    @property
    def false_alarms(self) -> int:
        return int(self._fabric_total(PerTrial.false_alarms))

    @property
    def degraded_verdicts(self) -> int:
        return int(self._fabric_total(PerTrial.degraded_verdicts))

    @property
    def held_down_s(self) -> float:
        """The link-seconds for which healthy links were believed down."""
        return self._fabric_total(PerTrial.ghost_down_s)

    @property
    def ghost_s(self) -> float:
        """The link-seconds for which dead links were believed up."""
        return self._fabric_total(PerTrial.ghost_up_s)

    def is_cut_short(self, metric: FaultColumn) -> bool:
        """Whether some fault's value is only a lower bound."""
        return bool(is_censored(self.faults, metric.name).any())

    def _fabric_total(self, column: TrialColumn) -> float:
        """Every job's row repeats the fabric's figures, so each trial counts once."""
        return float(self.trials.drop_duplicates("trial")[column.name].sum())

    def _of_own_jobs(self, rows: pd.DataFrame) -> pd.DataFrame:
        jobs = self.trials["job"].dropna()
        return rows[rows["job"].isin(jobs) | rows["job"].isna()]


def without_lock_losses(faults: pd.DataFrame) -> pd.DataFrame:
    """Drop the flaps of a module that also loses frames, so that it counts as one impairment."""
    optical = faults["kind"].isin(kinds_with(lambda traits: traits.flaps_while_degraded))
    lossy = optical & (faults["class"] == "degraded")
    marginal = lossy.groupby([faults["trial"], faults["target"]], dropna=False).transform("any")
    return faults[lossy | ~(optical & marginal)]


def show_estimate(metric: Column, found: Estimate | None) -> str:
    """An estimate as a table's cell. A `>` marks a lower bound."""
    if found is None:
        return "-"
    low, high = found.value
    if found.count < found.min_count:
        return TOO_FEW
    return ">" * (low < high) + metric.show(low)


def median_over_faults(metric: FaultColumn) -> SummaryColumn[Aggregate]:
    return SummaryColumn(
        metric.heading,
        f"The median `{metric.name}`",
        lambda group: show_estimate(metric, group.median(metric)),
    )


def median_over_trials(column: TrialColumn) -> SummaryColumn[Aggregate]:
    return SummaryColumn(
        column.heading,
        f"The median `{column.name}`",
        lambda group: column.show(group.trial_median(column)),
    )


MEAN_GOODPUT = SummaryColumn[Aggregate](
    PerTrial.goodput.heading,
    "The mean `goodput`. A `<` marks an upper bound",
    lambda group: "<" * group.goodput_is_bounded + PerTrial.goodput.show(group.goodput),
)
