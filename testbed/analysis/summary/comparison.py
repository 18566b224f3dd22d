"""The summary's first table: what each contender gained in each scenario, and at what price."""

from collections.abc import Iterator

import pandas as pd

from testbed.analysis.job.impact import OUTCOMES
from testbed.analysis.summary.aggregates import (
    MEAN_GOODPUT,
    Aggregate,
    Aggregator,
    median_over_faults,
    show_estimate,
)
from testbed.analysis.summary.declaration import SummaryColumn, SummaryTable
from testbed.analysis.tables import Tables, is_censored, with_row_names
from testbed.columns import FaultColumn, PerFault, PerTrial
from testbed.spec.units import MS
from testbed.text.durations import format_duration
from testbed.text.tables import TextTable

MAX_UNEXPLAINED_SHARE = 0.05  # of the trials' time; any more is remarked on


def table(tables: Tables) -> TextTable:
    has_impairments = (tables.faults["class"] == "degraded").any()
    rows = Aggregator(tables).by_scenario(with_row_names(tables.trials))
    return (WITH_IMPAIRMENTS if has_impairments else TABLE).fill(rows)


def _over_counted_faults(metric: FaultColumn) -> SummaryColumn[Aggregate]:
    return SummaryColumn(
        metric.heading,
        f"The median `{metric.name}`",
        lambda group: show_estimate(metric, group.median(metric, group.counted_faults)),
    )


def _detection(group: Aggregate) -> str:
    """A missed fault counts as infinite, so the median is `missed` if most faults were."""
    median = group.median(PerFault.detect_ms, group.counted_faults)
    return show_estimate(PerFault.detect_ms, median).replace("never", "missed")


def _held_down(group: Aggregate) -> str:
    if not group.held_down_s:
        return "0"
    return ">" * group.is_cut_short(PerFault.ghost_down_s) + PerTrial.ghost_down_s.show(
        group.held_down_s
    )


def _outcome(trials: pd.DataFrame) -> str:
    """The worst outcome, and how many of the trials had it."""
    outcomes = trials["outcome"].dropna()
    mark = "" if (trials["status"] == "ok").all() else " *"
    if outcomes.empty:
        return ("error" if (trials["status"] == "error").all() else "unknown") + mark
    worst = str(max(outcomes, key=OUTCOMES.index))
    stalled = is_censored(trials, "outcome") & (trials["outcome"] == worst)
    share = f" {(outcomes == worst).sum()}/{len(outcomes)}" if len(outcomes) > 1 else ""
    endings = trials["ending"].dropna()
    notable = endings[endings != "stalled"]
    ending = f" ({notable.mode()[0]})" if len(notable) else ""
    return ">" * bool(stalled.any()) + worst + share + ending + mark


def _remarks(group: Aggregate) -> Iterator[str]:
    """The facts that a median would hide, and the faults that were left out of it."""
    faults = group.counted_faults
    missed = faults["detected"] == "missed"
    missed &= not missed.all()  # if all were missed, the detection cell says so
    counts = {
        "missed": (missed & (faults["class"] != "degraded")).sum(),
        "degraded unnoticed": (missed & (faults["class"] == "degraded")).sum(),
        "already down": (faults["detected"] == "already-down").sum(),
        "on unused links": (faults["in_use"] == "no").sum(),
        "down verdicts on degraded links": group.degraded_verdicts,
    }
    yield from (f"{count} {what}" for what, count in counts.items() if count)
    median, worst_ms = group.median(PerFault.stall_ms), group.faults["stall_ms"].max()
    if median and worst_ms > 2 * median.value.low + group.trials["baseline_step_ms"].max():
        worst = group.faults[group.faults["stall_ms"] == worst_ms]
        at_least = ">" * bool(is_censored(worst, "stall_ms").any())
        yield f"worst stall {at_least}{PerFault.stall_ms.show(worst_ms)}"
    uncounted = group.faults.drop(faults.index)
    costs_ms = {
        "stress": uncounted.loc[uncounted["class"] == "stress", "lost_ms"].sum(),
        "false alarms": group.trials["false_alarm_ms"].sum(),
    }
    yield from (f"{what} cost {format_duration(ms * MS)}" for what, ms in costs_ms.items() if ms)
    if group.unexplained_share > MAX_UNEXPLAINED_SHARE:
        yield f"{PerTrial.unexplained_ms.show(group.trials['unexplained_ms'].sum())} unexplained"


DETECTION = SummaryColumn(PerFault.detect_ms.heading, "The median `detect_ms`", _detection)


def _declare(
    description: str, ghost: FaultColumn, impact: SummaryColumn[Aggregate], legend: str
) -> SummaryTable[Aggregate]:
    return SummaryTable(
        title="Comparison",
        description=description,
        name_heading="scenario / detector",
        columns=[
            SummaryColumn("faults", "How many", lambda group: str(len(group.counted_faults))),
            DETECTION,
            _over_counted_faults(ghost),
            SummaryColumn(PerTrial.ghost_down_s.heading, "The total `ghost_down_s`", _held_down),
            SummaryColumn(
                PerTrial.false_alarms.heading,
                "The total `false_alarms`",
                lambda group: str(group.false_alarms),
            ),
            median_over_faults(PerFault.stall_ms),
            impact,
            MEAN_GOODPUT,
            SummaryColumn(
                PerTrial.outcome.heading,
                "The worst `outcome`, followed by what a median would hide",
                lambda group: "; ".join([_outcome(group.all_trials), *_remarks(group)]),
            ),
        ],
        legend=(
            f"Medians over faults, and the mean goodput. {legend} held down: link-time, in all, "
            "for which healthy links were believed down. false alarms: in all. A > marks a lower "
            "bound."
        ),
    )


TABLE = _declare(
    "A row for each scenario and contender.",
    PerFault.ghost_up_s,
    median_over_faults(PerFault.recovery_ms),
    "ghost: link-time for which a dead link was believed up.",
)
WITH_IMPAIRMENTS = _declare(
    "If a fault only degrades links: such a link is no ghost, and costs the job speed.",
    PerFault.path_ghost_s,
    SummaryColumn(
        PerFault.degraded_ratio.heading,
        "The median `degraded_ratio`",
        lambda group: PerFault.degraded_ratio.show(
            found.value.low if (found := group.median(PerFault.degraded_ratio)) else None
        ),
    ),
    "no path: some route led nowhere. speed: the job's, while the fault lasted.",
)
