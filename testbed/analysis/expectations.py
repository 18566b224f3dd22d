"""Judges a campaign's `expect`. A verdict is pass, fail or inconclusive; no data is no pass."""

import math
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from testbed.analysis import estimates, samples
from testbed.analysis.estimates import Estimate, Range
from testbed.analysis.tables import Tables, is_censored
from testbed.spec.expect import Expectation

Verdict = Literal["pass", "fail", "inconclusive"]

OUTDATED = "the stored figures are of an earlier definition, and have no journals; run it again"

_DOUBTFUL = "from doubtful trials"
_OVER_EVERY_FAULT = ("max", "sum")


@dataclass(frozen=True)
class Judgement:
    expectation: str
    verdict: Verdict
    detail: str

    def __str__(self) -> str:
        return f"{self.verdict.upper()}: {self.expectation}: {self.detail}"


def judge(expectation: Expectation, tables: Tables) -> Judgement:
    what, metric = _describe(expectation), expectation.metric
    bounded = _bounded_above(expectation, tables)
    if died := (bounded["outcome"] == "died").sum():
        return Judgement(what, "fail", f"the job died in {died} of {len(bounded)} trials")
    if metric in tables.outdated:
        return Judgement(what, "inconclusive", OUTDATED)
    judgement = _by_its_statistic(expectation, tables)
    # A trial's own figure, such as goodput, can be bad without any help from its faults.
    rests_on_faults = expectation.per_fault or judgement.verdict == "pass"
    if rests_on_faults and _tests_nothing(expectation, tables):
        return Judgement(what, "inconclusive", "every fault hit links that the job was not using")
    if (hung := is_censored(bounded, "outcome").sum()) and judgement.verdict == "pass":
        still = f"the job was still stalled at the end of {hung} of {len(bounded)} trials"
        return Judgement(what, "inconclusive", f"{judgement.detail}, but {still}; raise duration")
    return judgement


def _bounded_above(expectation: Expectation, tables: Tables) -> pd.DataFrame:
    """The trials whose job's lost time the expectation limits, whatever their status.

    A lower bound on a ratio is an upper bound on the detector that it is over.
    """
    filters, trials = expectation.filters, tables.trials
    limited = [filters] * (expectation.below is not None)
    if expectation.over and expectation.above is not None:
        limited.append(filters | {"detector": expectation.over})
    chosen = pd.Series(False, trials.index)
    for its in limited if expectation.metric in samples.FATAL_METRICS else ():
        rows = tables.faults if its.keys() & {"mode", "class"} else trials
        chosen |= samples.of_the_same_jobs(trials, samples.matching(rows, its))
    return trials[chosen]


def _tests_nothing(expectation: Expectation, tables: Tables) -> bool:
    faults = samples.matching(tables.faults, expectation.filters)
    faults = faults[faults["outcome"] != "no-job"]
    unused = not faults.empty and (faults["in_use"] == "no").all()
    return bool(unused) and expectation.metric in samples.TESTED_BY_FAULTS


def _by_its_statistic(expectation: Expectation, tables: Tables) -> Judgement:
    found, left_out = _measure(expectation, tables)
    notes = "".join(f"; {count} left out {why}" for why, count in left_out.items() if count > 0)
    if found is None:
        return Judgement(_describe(expectation), "inconclusive", f"no value matches{notes}")
    detail = f"{_show(found.value)}, from {found.count} {'pairs' if expectation.over else 'values'}"
    if found.count < found.needs:
        detail += f", too few for {expectation.stat}, which needs {found.needs}"
        return Judgement(_describe(expectation), "inconclusive", detail + notes)
    if found.interval and expectation.stat not in ("min", "max", "sum"):
        low, high = found.interval
        detail += f" in {found.trials} trials (95%: {low:.4g} to {high:.4g})"
    verdict = _verdict(found.value, expectation)
    if verdict == "pass" and left_out[_DOUBTFUL] > found.count:
        verdict = "inconclusive"
    elif verdict == "pass" and left_out[_DOUBTFUL]:
        with_all, _ = _measure(expectation, tables, doubtful_too=True)
        if with_all and _verdict(with_all.value, expectation) == "fail":
            verdict, notes = "inconclusive", f"{notes}; with those it is {_show(with_all.value)}"
    return Judgement(_describe(expectation), verdict, detail + notes)


def _measure(
    expectation: Expectation, tables: Tables, doubtful_too: bool = False
) -> tuple[Estimate | None, dict[str, int]]:
    metric, stat, filters = expectation.metric, expectation.stat, expectation.filters
    ours = samples.sample(tables, metric, filters, doubtful_too=doubtful_too)
    rows = _counted(ours.rows, stat)
    left_out = {_DOUBTFUL: ours.doubtful, "where it did not occur": ours.absent}
    for why, count in ours.rows["aside"].drop(rows.index).value_counts().items():
        left_out[f"as {why}"] = count
    if expectation.over is None:
        return estimates.estimate(rows, stat) if len(rows) else None, left_out
    filters |= {"detector": expectation.over}
    theirs = samples.sample(tables, metric, filters, doubtful_too=doubtful_too)
    over, under = samples.paired(rows, _counted(theirs.rows, stat), "response")
    left_out[_DOUBTFUL] = max(ours.doubtful, theirs.doubtful)
    left_out["for want of a partner"] = len(rows) + ours.doubtful - left_out[_DOUBTFUL] - len(over)
    return estimates.ratio(over, under, stat) if len(over) else None, left_out


def _counted(rows: pd.DataFrame, stat: str) -> pd.DataFrame:
    """No fault is left out of a worst case or a total."""
    return rows if stat in _OVER_EVERY_FAULT else samples.typical(rows)


def _verdict(value: Range, expectation: Expectation) -> Verdict:
    (low, high), below, above = value, expectation.below, expectation.above
    if (below is None or high < below) and (above is None or low > above):
        return "pass"
    if (below is not None and low >= below) or (above is not None and high <= above):
        return "fail"
    return "inconclusive"


def _show(value: Range) -> str:
    low, high = value
    if low == high:
        return "never" if low == math.inf else f"{low:g}"
    return f"at least {low:g}" if high == math.inf else f"{low:g} to {high:g}"


def _describe(expectation: Expectation) -> str:
    bounds = {"above": expectation.above, "below": expectation.below}
    limits = " and ".join(
        f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None
    )
    what, filters = f"{expectation.stat} {expectation.metric}", expectation.filters
    if expectation.over:
        what += f", {filters.pop('detector')} over {expectation.over},"
    where = ", ".join(f"{column} {value}" for column, value in filters.items())
    return f"{what} {limits}" + (f" ({where})" if where else "")
