"""The figures of some trials that belong together, such as one detector's in one scenario.

Every table and the closing sentence take their figures from here, and these come from the same
samples as the gate's, so one quantity has one value wherever it is shown.
"""

from collections.abc import Callable
from functools import cache

import pandas as pd

from testbed.analysis.estimates import Estimate, estimate
from testbed.analysis.samples import OF_A_JOB, sample, typical
from testbed.analysis.tables import Tables
from testbed.spec.units import MS
from testbed.text.durations import format_duration


class Scorecards:
    """Makes the scorecards of one campaign, and takes each sample only once."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._rows_of = cache(self._split)

    def of(self, trials: pd.DataFrame) -> "Scorecard":
        """Doubtful trials count only if there is no sound one among these."""
        sound = trials[trials["status"] == "ok"]
        return Scorecard(sound if len(sound) else trials, self._rows_of)

    def shown(self, trials: pd.DataFrame) -> pd.DataFrame:
        """The trials whose figures stand in the first table's rows, all marked as sound."""
        keys = ["scenario", *self._tables.swept, "detector", "response", "job"]
        sound = trials["status"] == "ok"
        has_any = sound.groupby([trials[key] for key in keys], dropna=False).transform("any")
        return trials[sound | ~has_any].assign(status="ok")

    def _split(self, metric: str | None) -> "_ByTrial":
        if metric is None:
            return _ByTrial(self._tables.faults)
        return _ByTrial(sample(self._tables, metric, doubtful_too=True).rows)


class _ByTrial:
    def __init__(self, rows: pd.DataFrame) -> None:
        self._rows, self._places = rows, rows.groupby("trial").indices

    def of(self, trials: pd.DataFrame) -> pd.DataFrame:
        names = trials["trial"].unique()
        return self._rows.iloc[[int(at) for name in names for at in self._places.get(name, ())]]


class Scorecard:
    def __init__(self, trials: pd.DataFrame, rows_of: Callable[[str | None], _ByTrial]) -> None:
        self.trials, self._rows_of = trials, rows_of

    @property
    def faults(self) -> pd.DataFrame:
        return self._of_its_jobs(self._rows_of(None).of(self.trials))

    def median(self, metric: str, chosen: pd.DataFrame | None = None) -> Estimate | None:
        """Of a fault's metric, over its typical faults, or over those of them that are `chosen`."""
        rows = self._rows_of(metric).of(self.trials)
        if metric in OF_A_JOB:
            rows = self._of_its_jobs(rows)
        if chosen is not None:
            names = ["trial", "fault"]
            rows = rows.merge(chosen[names].drop_duplicates())
        rows = typical(rows)
        return estimate(rows, "median", resampled=False) if len(rows) else None

    def time(self, metric: str, chosen: pd.DataFrame | None = None) -> str:
        return time_cell(self.median(metric, chosen), 1000 if metric.endswith("_s") else 1)

    @property
    def goodput(self) -> float | None:
        """The mean, in which a death among many good trials still shows. Scenarios weigh alike."""
        values = self.trials.groupby("scenario")["goodput"].mean().dropna()
        return float(values.mean()) if len(values) else None

    @property
    def unexplained_share(self) -> float:
        """Of the trials' time."""
        unexplained_ms = self.trials["unexplained_ms"].sum()
        lost_ms = (
            unexplained_ms + self.trials["false_alarm_ms"].sum() + self.faults["lost_ms"].sum()
        )
        return float((1 - (self.goodput or 0)) * unexplained_ms / lost_ms) if lost_ms > 0 else 0

    @property
    def false_alarms(self) -> int:
        return int(self._total("false_alarms"))

    @property
    def held_down_s(self) -> float:
        """The link-seconds for which healthy links were believed down."""
        return self._total("ghost_down_s")

    @property
    def ghost_s(self) -> float:
        return self._total("ghost_up_s")

    def _total(self, column: str) -> float:
        """Of a figure of the fabric's, which every job's row repeats."""
        return float(self.trials.drop_duplicates("trial")[column].sum())

    def _of_its_jobs(self, rows: pd.DataFrame) -> pd.DataFrame:
        jobs = self.trials["job"].dropna()
        return rows[rows["job"].isin(jobs) | rows["job"].isna()]


def time_cell(found: Estimate | None, scale_to_ms: float = 1) -> str:
    if found is None:
        return "-"
    low, high = found.value
    if found.count < found.needs:
        return "too few"
    return ">" * (low < high) + format_duration(low * scale_to_ms * MS)


def goodput_cell(goodput: float | None) -> str:
    return "-" if goodput is None else f"{goodput:.2f}"
