"""One metric's values, ready for a statistic. Nothing is dropped to flatter it.

A missed fault's latencies, and the recovery of a job that died, count as infinite, and a censored
value as anything from itself upward. So each value is a pair: its least and its most.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

import pandas as pd

from testbed.analysis.finding import contenders
from testbed.analysis.tables import Tables, is_censored
from testbed.spec.expect import FaultMetric, IntegrityMetric

DEATHS = "deaths"
"""A metric of a trial that is no column: 1 if its job died."""

_DETECTION = ("detect_ms", "agree_ms", "converge_ms")
_FOR_A_DEAD_JOB = {"recovery_ms": math.inf, "failback_ms": math.inf, "degraded_ratio": 0}
_FOR_A_DEAD_JOB |= {"regroup_ms": math.inf}
_OF_A_JOB = (*_FOR_A_DEAD_JOB, DEATHS, "stall_ms", "wrong_steps")
_OF_A_JOB += ("baseline_step_ms", "busbw_mbit", "goodput")


@dataclass(frozen=True)
class Sample:
    rows: pd.DataFrame
    """The tables' own, with `least`, `most` and `contender`. Those with the same `block` are of
    trials that met the same schedule, and with the same `pair`, of the same fault in it."""
    doubtful: int
    """Rows that were left out, since their trials were inconclusive or failed."""
    absent: int
    """And those in which the metric did not occur."""


def sample(tables: Tables, metric: str, filters: Mapping[str, object] | None = None) -> Sample:
    per_fault = metric in get_args(FaultMetric)
    rows = tables.faults if per_fault else tables.trials
    for column, wanted in (filters or {}).items():
        rows = rows[rows[column].astype(str) == str(wanted)] if column in rows else rows.iloc[:0]
    # No doubt about a trial's timing excuses a wrong sum or a lost item.
    statuses = ["ok", "inconclusive"] if metric in get_args(IntegrityMetric) else ["ok"]
    sound = tables.trials[tables.trials["status"].isin(statuses)]
    trusted = rows[_keys(rows, "trial", "job").isin(_keys(sound, "trial", "job"))]
    within = ["fault"] * per_fault
    if metric in _OF_A_JOB:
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
    ).dropna(subset="least")
    return Sample(valued, len(rows) - len(trusted), len(trusted) - len(valued))


def paired(ours: pd.DataFrame, theirs: pd.DataFrame, *also: str) -> tuple[pd.DataFrame, ...]:
    """Of two samples' rows, those that have a partner in the other, in the same order."""
    keys = ["pair", *also]
    both = ours[keys].merge(theirs[keys])
    return both.merge(ours), both.merge(theirs)


def _keys(rows: pd.DataFrame, *columns: str) -> "pd.Series[str]":
    values = zip(*(map(str, rows[column]) for column in columns), strict=True)
    return pd.Series(list(map("\n".join, values)), rows.index, object)


def _least(rows: pd.DataFrame, metric: str) -> "pd.Series[float]":
    if metric == DEATHS:
        return (rows["outcome"] == "died").astype(float).mask(rows["outcome"] == "no-job")
    least = rows[metric].astype(float)
    if metric in _DETECTION:
        was_due = (rows["detected"] != "already-down") & (rows["class"] != "stress")
        least = least.mask(least.isna() & was_due, math.inf)
    if metric == "reroute_ms":
        least = least.mask(least.isna() & (rows["detected"] == "missed"), math.inf)
    if metric == "recovery_ms":
        least = least.mask(rows["outcome"] == "unaffected", 0)
    if metric in _FOR_A_DEAD_JOB:
        least = least.mask(rows["outcome"] == "died", _FOR_A_DEAD_JOB[metric])
    return least
