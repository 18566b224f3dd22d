"""Judges a campaign's `expect`. A verdict is pass, fail or unknown, and no data is never a pass.

Nothing is dropped to flatter a statistic: a verdict or reroute that never came, and the recovery
of a job that died, count as infinite, and a censored value as anything from itself upward.
"""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd

from testbed.analysis.tables import Tables, is_censored
from testbed.spec.expect import Expectation, IntegrityMetric

_DETECTION = ("detect_ms", "agree_ms", "converge_ms")
_FOR_A_DEAD_JOB = {"recovery_ms": math.inf, "failback_ms": math.inf, "degraded_ratio": 0}
_OF_A_JOB = (
    *_FOR_A_DEAD_JOB,
    "stall_ms",
    "wrong_steps",
    "baseline_step_ms",
    "busbw_mbit",
    "goodput",
)


@dataclass(frozen=True)
class Judgement:
    expectation: str
    verdict: Literal["pass", "fail", "unknown"]
    detail: str


def judge(expectation: Expectation, tables: Tables) -> Judgement:
    rows = tables.faults if expectation.per_fault else tables.trials
    for column, wanted in expectation.filters.items():
        rows = rows[rows[column] == wanted]
    # No doubt about a trial's timing excuses a wrong sum or a lost item.
    statuses = ["ok", "inconclusive"] if expectation.metric in get_args(IntegrityMetric) else ["ok"]
    sound = tables.trials[tables.trials["status"].isin(statuses)]
    trusted = rows[_which(rows).isin(_which(sound))]
    if expectation.metric not in _OF_A_JOB:  # every job's row repeats it
        keys = ["trial", "fault"] if expectation.per_fault else ["trial"]
        rows, trusted = rows.drop_duplicates(keys), trusted.drop_duplicates(keys)
    least, most = _bounds(trusted, expectation)
    omitted = {
        "from doubtful trials": len(rows) - len(trusted),
        "where it did not occur": len(trusted) - len(least),
    }
    left_out = "".join(f"; {count} left out {why}" for why, count in omitted.items() if count)
    if least.empty:
        return Judgement(_describe(expectation), "unknown", f"no value matches{left_out}")

    low, high = (float(values.agg(expectation.stat)) for values in (least, most))
    below, above = expectation.below, expectation.above
    verdict: Literal["pass", "fail", "unknown"] = "unknown"
    if (below is None or high < below) and (above is None or low > above):
        verdict = "pass"
    elif (below is not None and low >= below) or (above is not None and high <= above):
        verdict = "fail"
    value = "never" if low == math.inf else f"{low:g}" if low == high else f"at least {low:g}"
    return Judgement(
        _describe(expectation), verdict, f"{value}, from {len(least)} values{left_out}"
    )


def _which(rows: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(rows[["trial", "job"]].astype(str))


def _bounds(
    rows: pd.DataFrame, expectation: Expectation
) -> tuple["pd.Series[float]", "pd.Series[float]"]:
    """The least and the most that each row's value can be."""
    metric = expectation.metric
    least = rows[metric].astype(float)
    if metric in _DETECTION:
        was_due = (rows["detected"] != "already-down") & (rows["class"] != "stress")
        least = least.mask(least.isna() & was_due, math.inf)
    if metric == "reroute_ms":
        least = least.mask(least.isna() & (rows["detected"] == "missed"), math.inf)
    if metric in _FOR_A_DEAD_JOB:
        least = least.mask(rows["outcome"] == "died", _FOR_A_DEAD_JOB[metric])
    most = least.mask(is_censored(rows, metric), math.inf) if expectation.per_fault else least
    return least.dropna(), most.dropna()


def _describe(expectation: Expectation) -> str:
    bounds = {"above": expectation.above, "below": expectation.below}
    limits = " and ".join(
        f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None
    )
    where = ", ".join(f"{column} {value}" for column, value in expectation.filters.items())
    return f"{expectation.stat} {expectation.metric} {limits}" + (f" ({where})" if where else "")
