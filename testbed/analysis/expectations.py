"""Judges a campaign's `expect`. A verdict is pass, fail or inconclusive; no data is no pass."""

import math
from dataclasses import dataclass
from typing import Literal

from testbed.analysis import estimates
from testbed.analysis.estimates import Estimate, Range
from testbed.analysis.samples import paired, sample
from testbed.analysis.tables import Tables
from testbed.spec.expect import Expectation

Verdict = Literal["pass", "fail", "inconclusive"]

_DOUBTFUL = "from doubtful trials"


@dataclass(frozen=True)
class Judgement:
    expectation: str
    verdict: Verdict
    detail: str

    def __str__(self) -> str:
        return f"{self.verdict.upper()}: {self.expectation}: {self.detail}"


def judge(expectation: Expectation, tables: Tables) -> Judgement:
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
    return Judgement(_describe(expectation), verdict, detail + notes)


def _measure(expectation: Expectation, tables: Tables) -> tuple[Estimate | None, dict[str, int]]:
    metric, stat, filters = expectation.metric, expectation.stat, expectation.filters
    ours = sample(tables, metric, filters)
    left_out = {_DOUBTFUL: ours.doubtful, "where it did not occur": ours.absent}
    if expectation.over is None:
        return estimates.estimate(ours.rows, stat) if len(ours.rows) else None, left_out
    theirs = sample(tables, metric, filters | {"detector": expectation.over})
    over, under = paired(ours.rows, theirs.rows, "response")
    left_out[_DOUBTFUL] = max(ours.doubtful, theirs.doubtful)
    left_out["for want of a partner"] = (
        len(ours.rows) + ours.doubtful - left_out[_DOUBTFUL] - len(over)
    )
    return estimates.ratio(over, under, stat) if len(over) else None, left_out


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
