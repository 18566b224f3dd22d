"""One metric's values, ready for a statistic. No failure is dropped to make it look better.

A missed fault's latencies, and the recovery of a job that died, count as infinite. A censored value
could be anything from itself upward. So each value is a pair of bounds, `least` and `most`. The
gate, the summary and the report all take their values from here, so that they cannot disagree.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from testbed.analysis.tables import Tables, contenders, is_censored
from testbed.columns import Column, Derived, FaultColumn, PerTrial

# Why a fault is atypical. The gate prints these.
ALREADY_DOWN = "already down"
UNUSED = "on links that the job was not using"
STRESS = "stress"
IMPAIRMENT = "impairments beside dead links"


@dataclass(frozen=True)
class Sample:
    rows: pd.DataFrame
    """Rows of one of the two tables, with these columns added:

    - `least`, `most`: the bounds on the value
    - `contender`: the detector, with the response if there are several
    - `block`: equal for trials that had the same fault schedule
    - `pair`: equal for the same fault, or job, in such trials
    - `atypical`: why the row does not belong in a median, or empty
    """
    unsound: int
    """How many rows were left out because their trials were inconclusive or failed."""
    absent: int
    """How many rows were left out because they have no value for the metric."""


def sample(
    tables: Tables,
    metric: Column,
    filters: Mapping[str, object] | None = None,
    *,
    include_unsound: bool = False,
) -> Sample:
    per_fault = isinstance(metric, FaultColumn)
    rows = matching(tables.faults if per_fault else tables.trials, filters or {})
    statuses = ["ok", "inconclusive"] if metric.trusted_if_inconclusive else ["ok"]
    sound = tables.trials[tables.trials["status"].isin(statuses) | include_unsound]
    trusted = rows[of_the_same_jobs(rows, sound)]
    within = ["fault"] * per_fault
    if metric.is_per_job:
        within.append("job")
    else:  # every job's row repeats the value
        rows, trusted = (r.drop_duplicates(["trial", *within]) for r in (rows, trusted))

    least, block = _least(trusted, metric), ["scenario", "seed", *tables.swept]
    most = least.mask(is_censored(trusted, metric.name), math.inf)
    if metric is PerTrial.goodput:  # the one column whose censored values are upper bounds
        least, most = least.mask(is_censored(trusted, metric.name), 0), least
    elif metric is Derived.lost_share:
        most = least.mask(is_censored(trusted, PerTrial.goodput.name), math.inf)
    valued = trusted.assign(
        least=least,
        most=most,
        contender=contenders(trusted, tables.trials),
        block=_keys(trusted, *block),
        pair=_keys(trusted, *block, *within),
        atypical=_why_atypical(trusted, metric, least) if isinstance(metric, FaultColumn) else None,
    ).dropna(subset="least")
    return Sample(valued, len(rows) - len(trusted), len(trusted) - len(valued))


def typical(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows of a sample that belong in a median, a mean or a percentile.

    Stress, and for detection an impairment, counts only if the sample has no other fault from the
    same trial.
    """
    counted = rows["atypical"].isna()
    for why in (IMPAIRMENT, STRESS):
        if (fallback := rows["atypical"] == why).any():
            counted |= fallback & ~counted.groupby(rows["trial"]).transform("any")
    return rows[counted]


def matching(rows: pd.DataFrame, filters: Mapping[str, object]) -> pd.DataFrame:
    """The rows that have the given value in each column. No row matches an unknown column."""
    for column, wanted in filters.items():
        rows = rows[rows[column].astype(str) == str(wanted)] if column in rows else rows.iloc[:0]
    return rows


def of_the_same_jobs(rows: pd.DataFrame, others: pd.DataFrame) -> "pd.Series[bool]":
    """Whether each row's trial and job are among those of `others`."""
    return _keys(rows, "trial", "job").isin(_keys(others, "trial", "job"))


def paired(ours: pd.DataFrame, theirs: pd.DataFrame, *also: str) -> tuple[pd.DataFrame, ...]:
    """The rows of each sample that have a partner in the other, with partners in the same order."""
    keys = ["pair", *also]
    both = ours[keys].merge(theirs[keys])
    return both.merge(ours), both.merge(theirs)


def _keys(rows: pd.DataFrame, *columns: str) -> "pd.Series[str]":
    values = zip(*(map(str, rows[column]) for column in columns), strict=True)
    return pd.Series(list(map("\n".join, values)), rows.index, object)


def _why_atypical(
    faults: pd.DataFrame, metric: FaultColumn, least: "pd.Series[float]"
) -> "pd.Series[str]":
    """Faults that did not test what the metric measures would pull a median towards zero.

    A fault on a link that was already down still counts if it was the worst in its trial.
    """
    why = pd.Series(None, faults.index, object).mask(faults["class"] == "stress", STRESS)
    if metric.is_detection_time:
        why = why.mask(faults["class"] == "degraded", IMPAIRMENT)
    if metric.measures_impact:
        why = why.mask(faults["in_use"] == "no", UNUSED)
    if not metric.includes_already_down:
        down = faults["detected"] == "already-down"
        badness = 1 - least if metric.higher_is_better else least
        others = badness.mask(down).groupby([faults["trial"], faults["job"]], dropna=False)
        why = why.mask(down & ~(badness > others.transform("max").fillna(0)), ALREADY_DOWN)
    if metric.is_per_job:
        why = why.mask(faults["outcome"].isin(["died", "restarted"]))
    return why


def _least(rows: pd.DataFrame, metric: Column) -> "pd.Series[float]":
    """Each row's value, or the value that the column's declaration substitutes for it."""
    if metric is Derived.lost_share:
        return (1 - rows["goodput"]).clip(lower=0)
    if metric is Derived.deaths:
        ended = (rows["outcome"] == "died") | is_censored(rows, "outcome")
        return ended.astype(float).mask(rows["outcome"] == "no-job")
    least = rows[metric.name].astype(float)
    if not isinstance(metric, FaultColumn):
        return least
    if metric.is_detection_time:
        was_due = (rows["detected"] != "already-down") & (rows["class"] != "stress")
        least = least.mask(least.isna() & was_due, math.inf)
    if metric.skips_impairments:
        least = least.mask(rows["class"] == "degraded")
    if metric.if_missed is not None:
        least = least.mask(least.isna() & (rows["detected"] == "missed"), metric.if_missed)
    if metric.if_unaffected is not None:
        least = least.mask(rows["outcome"] == "unaffected", metric.if_unaffected)
    if metric.if_died is not None:
        least = least.mask(rows["outcome"] == "died", metric.if_died)
    return least
