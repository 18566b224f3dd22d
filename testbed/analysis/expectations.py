"""Judges a campaign's `expect`. The outcome is pass, fail or inconclusive; no data never passes."""

import math
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from testbed.analysis import estimates, samples
from testbed.analysis.estimates import Estimate, Range
from testbed.analysis.tables import Tables, is_censored
from testbed.columns.column import LOST_TIME
from testbed.spec.expect import Expectation

Outcome = Literal["pass", "fail", "inconclusive"]

OUTDATED = "the stored figures are of an earlier definition, and have no journals; run it again"

_UNSOUND = "from doubtful trials"
_STATS_OF_ALL_FAULTS = ("max", "sum")


@dataclass(frozen=True)
class Judgement:
    """The result of one check. Users read these fields, in JSON and from the Python API."""

    expectation: str
    verdict: Outcome
    """The outcome of the check."""
    detail: str

    def __str__(self) -> str:
        return f"{self.verdict.upper()}: {self.expectation}: {self.detail}"


def judge(expectation: Expectation, tables: Tables) -> Judgement:
    what, metric = _describe(expectation), expectation.metric
    bounded = _trials_with_bounded_loss(expectation, tables)
    if died := (bounded["outcome"] == "died").sum():
        return Judgement(what, "fail", f"the job died in {died} of {len(bounded)} trials")
    if metric in tables.outdated:
        return Judgement(what, "inconclusive", OUTDATED)
    judgement = _judge_statistic(expectation, tables)
    # A per-trial figure such as goodput can fail for other reasons than the trial's faults.
    rests_on_faults = expectation.per_fault or judgement.verdict == "pass"
    if rests_on_faults and _faults_hit_only_unused_links(expectation, tables):
        return Judgement(what, "inconclusive", "every fault hit links that the job was not using")
    if (hung := is_censored(bounded, "outcome").sum()) and judgement.verdict == "pass":
        still = f"the job was still stalled at the end of {hung} of {len(bounded)} trials"
        return Judgement(what, "inconclusive", f"{judgement.detail}, but {still}; raise duration")
    return judgement


def _trials_with_bounded_loss(expectation: Expectation, tables: Tables) -> pd.DataFrame:
    """The trials, of any status, in which the expectation puts an upper bound on lost time.

    A lower bound on a ratio is an upper bound on its denominator, the detector in `over`.
    """
    filters, trials = expectation.filters, tables.trials
    limited = [filters] * (expectation.below is not None)
    if expectation.over and expectation.above is not None:
        limited.append(filters | {"detector": expectation.over})
    chosen = pd.Series(False, trials.index)
    for selection in limited if expectation.column.subject is LOST_TIME else ():
        rows = tables.faults if selection.keys() & {"mode", "class"} else trials
        chosen |= samples.of_the_same_jobs(trials, samples.matching(rows, selection))
    return trials[chosen]


def _faults_hit_only_unused_links(expectation: Expectation, tables: Tables) -> bool:
    faults = samples.matching(tables.faults, expectation.filters)
    faults = faults[faults["outcome"] != "no-job"]
    unused = not faults.empty and (faults["in_use"] == "no").all()
    return bool(unused) and expectation.column.measures_impact


def _judge_statistic(expectation: Expectation, tables: Tables) -> Judgement:
    found, left_out = _measure(expectation, tables)
    notes = "".join(f"; {count} left out {why}" for why, count in left_out.items() if count > 0)
    if found is None:
        return Judgement(_describe(expectation), "inconclusive", f"no value matches{notes}")
    detail = f"{_show(found.value)}, from {found.count} {'pairs' if expectation.over else 'values'}"
    if found.count < found.min_count:
        detail += f", too few for {expectation.stat}, which needs {found.min_count}"
        return Judgement(_describe(expectation), "inconclusive", detail + notes)
    if found.interval and expectation.stat not in ("min", "max", "sum"):
        low, high = found.interval
        detail += f" in {found.trials} trials (95%: {low:.4g} to {high:.4g})"
    outcome = _outcome(found.value, expectation)
    if outcome == "pass" and left_out[_UNSOUND] > found.count:
        outcome = "inconclusive"
    elif outcome == "pass" and left_out[_UNSOUND]:
        with_all, _ = _measure(expectation, tables, include_unsound=True)
        if with_all and _outcome(with_all.value, expectation) == "fail":
            outcome, notes = "inconclusive", f"{notes}; with those it is {_show(with_all.value)}"
    return Judgement(_describe(expectation), outcome, detail + notes)


def _measure(
    expectation: Expectation, tables: Tables, include_unsound: bool = False
) -> tuple[Estimate | None, dict[str, int]]:
    """The statistic, and how many rows were left out of it for each reason."""
    metric, stat, filters = expectation.column, expectation.stat, expectation.filters
    ours = samples.sample(tables, metric, filters, include_unsound=include_unsound)
    rows = _counted(ours.rows, stat)
    left_out = {_UNSOUND: ours.unsound, "where it did not occur": ours.absent}
    for why, count in ours.rows["atypical"].drop(rows.index).value_counts().items():
        left_out[f"as {why}"] = count
    if expectation.over is None:
        return estimates.estimate(rows, stat) if len(rows) else None, left_out
    filters |= {"detector": expectation.over}
    theirs = samples.sample(tables, metric, filters, include_unsound=include_unsound)
    over, under = samples.paired(rows, _counted(theirs.rows, stat), "response")
    left_out[_UNSOUND] = max(ours.unsound, theirs.unsound)
    left_out["for want of a partner"] = len(rows) + ours.unsound - left_out[_UNSOUND] - len(over)
    return estimates.ratio(over, under, stat) if len(over) else None, left_out


def _counted(rows: pd.DataFrame, stat: str) -> pd.DataFrame:
    """The rows that the statistic uses. A maximum or a sum includes atypical faults too."""
    return rows if stat in _STATS_OF_ALL_FAULTS else samples.typical(rows)


def _outcome(value: Range, expectation: Expectation) -> Outcome:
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
