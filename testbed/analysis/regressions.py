"""Judges a run against an earlier one: has anything become worse by more than noise can explain?

Each scenario and contender is compared with its namesake. The two runs' trials are resampled apart.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from testbed.analysis.estimates import FEWEST_TRIALS, resample
from testbed.analysis.expectations import OUTDATED, Judgement, Verdict
from testbed.analysis.samples import DEATHS, LOST_SHARE, sample, typical
from testbed.analysis.tables import Tables

# Each metric's statistic, and the difference that the lab's own scheduling, or one more of TCP's
# retransmissions, can make to it.
_WATCHED = {
    "detect_ms": ("median", 2),
    "agree_ms": ("median", 2),
    "stall_ms": ("median", 100),
    "recovery_ms": ("median", 100),
    "missed_faults": ("mean", 0),
    "false_alarms": ("mean", 0),
    "wrong_steps": ("mean", 0),
    "baseline_step_ms": ("median", 2),
    DEATHS: ("mean", 0),
    LOST_SHARE: ("mean", 0.05),
}
_SURE = 0.975  # of the resamples
_CELL = ["scenario", "detector", "response"]


def against(tables: Tables, baseline: Tables, tolerance: float) -> list[Judgement]:
    """`tolerance` is the share by which a figure may grow. What is new is not judged."""
    now, before = tables.by_point(), baseline.by_point()
    judgements = [j for metric in _WATCHED for j in _of_metric(metric, now, before, tolerance)]
    sides = {"the baseline": before, "this run": now}
    judgements += [j for side, its in sides.items() for j in _unsound(its, side)]
    nothing = Judgement("no worse than the baseline", "inconclusive", "it has no sound trial")
    return judgements or [nothing]


def _unsound(tables: Tables, side: str) -> Iterator[Judgement]:
    for cell, trials in tables.trials.groupby(_CELL, sort=False):
        if (trials["status"] == "ok").mean() < 0.5:
            what = f"most trials are sound in {side} ({', '.join(map(str, cell))})"
            yield Judgement(what, "inconclusive", "they are not")


def _of_metric(metric: str, now: Tables, before: Tables, tolerance: float) -> Iterator[Judgement]:
    if ("goodput" if metric == LOST_SHARE else metric) in now.outdated | before.outdated:
        what = f"{_WATCHED[metric][0]} {metric} no worse than the baseline"
        if metric == "missed_faults" or (before.trials["outcome"] != "no-job").any():
            yield Judgement(what, "inconclusive", OUTDATED)
        return
    cells = dict(iter(typical(sample(now, metric).rows).groupby(_CELL)))
    for cell, old in typical(sample(before, metric).rows).groupby(_CELL, sort=False):
        where = ", ".join(map(str, cell))
        what = f"{_WATCHED[metric][0]} {metric} no worse than the baseline ({where})"
        if cell in cells:
            yield Judgement(what, *_compare(metric, cells[cell], old, tolerance))
        else:
            yield Judgement(what, "inconclusive", "this run has no sound value for it")


def _compare(
    metric: str, new: pd.DataFrame, old: pd.DataFrame, tolerance: float
) -> tuple[Verdict, str]:
    stat, floor = _WATCHED[metric]
    now, before = resample(new, stat, "trial", 1), resample(old, stat, "trial", 2)
    shown = ("never" if x == np.inf else f"{x:g}" for x in (now.least[0], before.least[0]))
    detail = "{}, against {}".format(*shown)
    worse = now.least > (1 + tolerance) * before.most + floor
    if not worse[0] and now.most[0] == np.inf > before.most[0]:
        return "inconclusive", f"at least {detail}, since the trial's end or a death cut it short"
    if not worse[0]:
        return "pass", detail
    if min(len(now.least), len(before.most)) == 1:
        return "inconclusive", f"{detail}; telling that from noise needs {FEWEST_TRIALS} seeds"
    if worse.mean() < _SURE:
        return "inconclusive", f"{detail}; that may be noise, and more seeds would tell"
    return "fail", detail
