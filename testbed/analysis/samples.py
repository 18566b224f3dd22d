"""One metric's values, ready for a statistic. Nothing is dropped to flatter it.

A missed fault's latencies, and the recovery of a job that died, count as infinite, and a censored
value as anything from itself upward. So each value is a pair: its least and its most. The gate,
the tables and the figures all take their values from here, so that they cannot disagree.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

import pandas as pd

from testbed.analysis.tables import Tables, contenders, is_censored
from testbed.spec.expect import FaultMetric, IntegrityMetric

DEATHS = "deaths"
"""A metric of a trial that is no column: 1 if its job died, or was stalled at the end."""

LOST_SHARE = "lost_share"
"""Another: the share of the trial that its job lost, which is what its goodput lacks of 1."""

FATAL_METRICS = (
    *("stall_ms", "lost_ms", "recovery_ms", "failback_ms", "false_alarm_ms", "unexplained_ms"),
    *("notice_ms", "regroup_ms", "restore_ms", "redo_ms", "lost_steps"),
)
"""The job's lost time and its parts, on which no upper bound holds for a job that died."""
TESTED_BY_FAULTS = (*FATAL_METRICS, "degraded_ratio", "goodput", "restarts", "wrong_steps")
"""The job's metrics that say nothing of faults which hit only links that it was not using."""

ALREADY_DOWN, UNUSED, STRESS = "already down", "on links that the job was not using", "stress"
IMPAIRMENT = "impairments beside dead links"

_DETECTION = ("detect_ms", "agree_ms", "converge_ms")
_FOR_A_DEAD_JOB = {"recovery_ms": math.inf, "failback_ms": math.inf, "degraded_ratio": 0}
_FOR_A_DEAD_JOB |= {"regroup_ms": math.inf}
OF_A_JOB = {*TESTED_BY_FAULTS, DEATHS, LOST_SHARE, "baseline_step_ms", "busbw_mbit"}
OF_A_JOB |= {"checkpoints", "checkpoint_ms"}
_OF_EVERY_FAULT = ("late_ms", "ghost_down_s", "failback_ms")


@dataclass(frozen=True)
class Sample:
    rows: pd.DataFrame
    """The tables' own, with `least`, `most` and `contender`. Those with the same `block` are of
    trials that met the same schedule, and with the same `pair`, of the same fault in it. `aside`
    says why a row is no typical one, if it is not."""
    doubtful: int
    """Rows that were left out, since their trials were inconclusive or failed."""
    absent: int
    """And those in which the metric did not occur."""


def sample(
    tables: Tables,
    metric: str,
    filters: Mapping[str, object] | None = None,
    *,
    doubtful_too: bool = False,
) -> Sample:
    per_fault = metric in get_args(FaultMetric)
    rows = matching(tables.faults if per_fault else tables.trials, filters or {})
    # No doubt about a trial's timing excuses a wrong sum, a lost item or a dead job.
    statuses = ["ok", "inconclusive"] if metric in (*get_args(IntegrityMetric), DEATHS) else ["ok"]
    sound = tables.trials[tables.trials["status"].isin(statuses) | doubtful_too]
    trusted = rows[of_the_same_jobs(rows, sound)]
    within = ["fault"] * per_fault
    if metric in OF_A_JOB:
        within.append("job")
    else:  # every job's row repeats it
        rows, trusted = (r.drop_duplicates(["trial", *within]) for r in (rows, trusted))

    least, block = _least(trusted, metric), ["scenario", "seed", *tables.swept]
    valued = trusted.assign(
        least=least,
        most=least.mask(is_censored(trusted, metric), math.inf),
        contender=contenders(trusted, tables.trials),
        block=_keys(trusted, *block),
        pair=_keys(trusted, *block, *within),
        aside=_aside(trusted, metric, least) if per_fault else None,
    ).dropna(subset="least")
    return Sample(valued, len(rows) - len(trusted), len(trusted) - len(valued))


def typical(rows: pd.DataFrame) -> pd.DataFrame:
    """Of a sample's rows, those that belong in a median, a mean or a percentile.

    Stress, and for detection an impairment, belongs only where the trial has nothing else, or
    nothing else was asked for.
    """
    counted = rows["aside"].isna()
    for why in (IMPAIRMENT, STRESS):
        if (lesser := rows["aside"] == why).any():
            counted |= lesser & ~counted.groupby(rows["trial"]).transform("any")
    return rows[counted]


def matching(rows: pd.DataFrame, filters: Mapping[str, object]) -> pd.DataFrame:
    for column, wanted in filters.items():
        rows = rows[rows[column].astype(str) == str(wanted)] if column in rows else rows.iloc[:0]
    return rows


def of_the_same_jobs(rows: pd.DataFrame, others: pd.DataFrame) -> "pd.Series[bool]":
    """Whether each row's trial and job are among those of `others`."""
    return _keys(rows, "trial", "job").isin(_keys(others, "trial", "job"))


def paired(ours: pd.DataFrame, theirs: pd.DataFrame, *also: str) -> tuple[pd.DataFrame, ...]:
    """Of two samples' rows, those that have a partner in the other, in the same order."""
    keys = ["pair", *also]
    both = ours[keys].merge(theirs[keys])
    return both.merge(ours), both.merge(theirs)


def _keys(rows: pd.DataFrame, *columns: str) -> "pd.Series[str]":
    values = zip(*(map(str, rows[column]) for column in columns), strict=True)
    return pd.Series(list(map("\n".join, values)), rows.index, object)


def _aside(faults: pd.DataFrame, metric: str, least: "pd.Series[float]") -> "pd.Series[str]":
    """Faults that did not test what the metric measures would pull a median towards zero.

    One on a link that was already down still counts if it did worse than all its trial's others.
    """
    why = pd.Series(None, faults.index, object).mask(faults["class"] == "stress", STRESS)
    if metric in _DETECTION:
        why = why.mask(faults["class"] == "degraded", IMPAIRMENT)
    if metric in TESTED_BY_FAULTS:
        why = why.mask(faults["in_use"] == "no", UNUSED)
    if metric not in _OF_EVERY_FAULT:
        down = faults["detected"] == "already-down"
        badness = 1 - least if metric == "degraded_ratio" else least
        others = badness.mask(down).groupby([faults["trial"], faults["job"]], dropna=False)
        why = why.mask(down & ~(badness > others.transform("max").fillna(0)), ALREADY_DOWN)
    if metric in OF_A_JOB:
        why = why.mask(faults["outcome"].isin(["died", "restarted"]))
    return why


def _least(rows: pd.DataFrame, metric: str) -> "pd.Series[float]":
    if metric == LOST_SHARE:
        return (1 - rows["goodput"]).clip(lower=0)
    if metric == DEATHS:
        ended = (rows["outcome"] == "died") | is_censored(rows, "outcome")
        return ended.astype(float).mask(rows["outcome"] == "no-job")
    least = rows[metric].astype(float)
    if metric in _DETECTION:
        was_due = (rows["detected"] != "already-down") & (rows["class"] != "stress")
        least = least.mask(least.isna() & was_due, math.inf)
    if metric == "ghost_up_s":  # only a dead link can be one
        least = least.mask(rows["class"] == "degraded")
    if metric == "reroute_ms":
        least = least.mask(least.isna() & (rows["detected"] == "missed"), math.inf)
    if metric == "recovery_ms":
        least = least.mask(rows["outcome"] == "unaffected", 0)
    if metric in _FOR_A_DEAD_JOB:
        least = least.mask(rows["outcome"] == "died", _FOR_A_DEAD_JOB[metric])
    return least
