"""Judges a run against an earlier one: has anything become worse by more than noise can explain?

Each combination of scenario, detector and response is compared with the same one in the other run.
The two runs' trials are resampled independently.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from testbed.analysis.estimates import MIN_TRIALS, resample
from testbed.analysis.expectations import OUTDATED, Judgement, Outcome
from testbed.analysis.samples import sample, typical
from testbed.analysis.tables import Tables
from testbed.columns import COMPARED, Column, Derived, PerTrial
from testbed.columns.column import BaselineRule

_CONFIDENCE = 0.975  # the share of resamples that must be worse, for a regression
_GROUP_BY = ["scenario", "detector", "response"]


def against(tables: Tables, baseline: Tables, tolerance: float) -> list[Judgement]:
    """`tolerance` is the share by which a figure may grow. Anything that the baseline lacks
    is not judged."""
    now, before = tables.by_point(), baseline.by_point()
    judgements = [j for metric in COMPARED for j in _judge_metric(metric, now, before, tolerance)]
    sides = {"the baseline": before, "this run": now}
    judgements += [j for side, run in sides.items() for j in _mostly_unsound(run, side)]
    judgements += _other_transport(now, before)
    nothing = Judgement("no worse than the baseline", "inconclusive", "it has no sound trial")
    return judgements or [nothing]


def _other_transport(now: Tables, before: Tables) -> Iterator[Judgement]:
    """Tables that were stored without the column are of TCP."""
    new, old = (
        " and ".join(sorted(set(run.trials.dropna(subset="job")["transport"].fillna("TCP"))))
        for run in (now, before)
    )
    if new and old and new != old:
        detail = f"this run is over {new} and the baseline over {old}; run the baseline again"
        yield Judgement("the same transport as the baseline", "inconclusive", detail)


def _mostly_unsound(tables: Tables, side: str) -> Iterator[Judgement]:
    for group, trials in tables.trials.groupby(_GROUP_BY, sort=False):
        if (trials["status"] == "ok").mean() < 0.5:
            what = f"most trials are sound in {side} ({', '.join(map(str, group))})"
            yield Judgement(what, "inconclusive", "they are not")


def _judge_metric(
    metric: Column, now: Tables, before: Tables, tolerance: float
) -> Iterator[Judgement]:
    claim = f"{COMPARED[metric].stat} {metric.name} no worse than the baseline"
    stored_as = PerTrial.goodput if metric is Derived.lost_share else metric
    if stored_as.name in now.outdated | before.outdated:
        if not metric.is_per_job or (before.trials["outcome"] != "no-job").any():
            yield Judgement(claim, "inconclusive", OUTDATED)
        return
    groups = dict(iter(typical(sample(now, metric).rows).groupby(_GROUP_BY)))
    for group, old in typical(sample(before, metric).rows).groupby(_GROUP_BY, sort=False):
        what = f"{claim} ({', '.join(map(str, group))})"
        if group in groups:
            yield Judgement(what, *_compare(COMPARED[metric], groups[group], old, tolerance))
        else:
            yield Judgement(what, "inconclusive", "this run has no sound value for it")


def _compare(
    rule: BaselineRule, new: pd.DataFrame, old: pd.DataFrame, tolerance: float
) -> tuple[Outcome, str]:
    now, before = resample(new, rule.stat, "trial", 1), resample(old, rule.stat, "trial", 2)
    shown = ("never" if x == np.inf else f"{x:g}" for x in (now.least[0], before.least[0]))
    detail = "{}, against {}".format(*shown)
    worse = now.least > (1 + tolerance) * before.most + rule.slack
    if not worse[0] and now.most[0] == np.inf > before.most[0]:
        return "inconclusive", f"at least {detail}, and only a lower bound"
    if not worse[0] and now.least[0] > (1 + tolerance) * before.least[0] + rule.slack:
        return "inconclusive", f"{detail}, which is only a lower bound"
    if not worse[0]:
        return "pass", detail
    if min(len(now.least), len(before.most)) == 1:
        return "inconclusive", f"{detail}; telling that from noise needs {MIN_TRIALS} seeds"
    if worse.mean() < _CONFIDENCE:
        return "inconclusive", f"{detail}; that may be noise, and more seeds would tell"
    return "fail", detail
