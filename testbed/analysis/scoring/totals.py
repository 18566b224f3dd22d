"""Adds the scores of a campaign's trials up, by scenario and by method."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from testbed.analysis.scoring.decoys import DECOYS
from testbed.analysis.scoring.trial import (
    DIAGNOSIS,
    WITH_DECOYS,
    WITHOUT_OPTICS,
    MethodCounts,
    TrialScore,
)
from testbed.spec.units import MS
from testbed.text.durations import format_duration
from testbed.text.tables import TextTable

_VARIANT_HEADINGS = {WITHOUT_OPTICS: "no optics", WITH_DECOYS: "decoys"}


@dataclass(frozen=True)
class MethodScore:
    """One method over all trials. A figure is None if it has no accusation or fault to go by."""

    method: str
    true: int
    false: int
    due: int
    seen: int
    precision: float | None
    recall: float | None
    detect_ms: float | None
    """The median time from the onset, over the faults that the method saw."""
    cores: float


def method_scores(trials: Sequence[TrialScore]) -> list[MethodScore]:
    by_method = defaultdict(list)
    for score in trials:
        for method, counts in score.counts.items():
            by_method[method].append(counts)
    return [_add_up(method, counts) for method, counts in by_method.items()]


def failures(trials: Sequence[TrialScore]) -> list[str]:
    """A line for each trial in which the diagnosis blamed the wrong culprit or missed the fault."""
    return [
        f"{score.trial}: {', '.join(score.truth[:3]) or 'nothing was wrong'}: "
        + ("unseen" if grade == "unseen" else f"{score.accusations[0].culprit} was blamed")
        for score in trials
        if (grade := score.grades[DIAGNOSIS]) not in ("right", "quiet")
    ]


def grids(trials: Sequence[TrialScore]) -> list[TextTable]:
    return [_scenario_grid(trials), _method_grid(method_scores(trials))] if trials else []


def _add_up(method: str, counts: list[MethodCounts]) -> MethodScore:
    true, false, due = (sum(column) for column in zip(*(it[:3] for it in counts), strict=True))
    delays_ms = [ms for it in counts for ms in it.delays_ms]
    return MethodScore(
        method,
        true,
        false,
        due,
        len(delays_ms),
        precision=round(true / (true + false), 4) if true + false else None,
        recall=round(len(delays_ms) / due, 4) if due else None,
        detect_ms=statistics.median(delays_ms) if delays_ms else None,
        cores=round(statistics.fmean(it.cores for it in counts), 4),
    )


def _scenario_grid(trials: Sequence[TrialScore]) -> TextTable:
    variants = [
        variant for variant in _VARIANT_HEADINGS if all(variant in score.grades for score in trials)
    ]

    def row(name: str, group: list[TrialScore]) -> list[str]:
        grades = Counter(score.grades[DIAGNOSIS] for score in group)
        counts = [grades["right"] + grades["quiet"], grades["wrong"] + grades["false"]]
        others = (
            sum(score.grades[variant] in ("right", "quiet") for score in group)
            for variant in variants
        )
        why = (
            sum(score.names_trouble for score in group)
            if any(score.truth for score in group)
            else "-"
        )
        return [name, *map(str, (len(group), *counts, grades["unseen"], why, *others))]

    by_scenario = defaultdict(list)
    for score in trials:
        by_scenario[score.scenario].append(score)
    totals = {
        "all with a fault": [score for score in trials if score.truth],
        "all with none": [score for score in trials if not score.truth],
    }
    groups = [*by_scenario.items(), *(totals.items() if len(by_scenario) > 1 else ())]
    legend = (
        "Trials, by their likeliest finding. With no fault, it is right to accuse nothing.\n"
        "and why: it had the kind of trouble right too."
    )
    if variants:
        legend += (
            "\nno optics, decoys: how many were right without the modules' readings, and with "
            f"{DECOYS} harmless\nanomalies added to them."
        )
    header = [
        "scenario",
        "trials",
        "right",
        "wrong",
        "unseen",
        "and why",
        *map(_VARIANT_HEADINGS.__getitem__, variants),
    ]
    rows = [row(name, group) for name, group in groups if group]
    return TextTable("Was the culprit named?", header, rows, legend, ends_in_words=False)


def _method_grid(scores: list[MethodScore]) -> TextTable:
    rows = [
        [
            it.method,
            _share(it.true, it.true + it.false),
            _share(it.seen, it.due),
            "-" if it.detect_ms is None else format_duration(it.detect_ms * MS),
            f"{it.cores:.3f}",
        ]
        for it in scores
    ]
    legend = (
        "precision: of the culprits that it named. recall: of the faults that it is meant to see.\n"
        "time: median, from onset. cores: of its source; the four that read counters share one."
    )
    header = ["method", "precision", "recall", "time", "cores"]
    return TextTable("Each method's score", header, rows, legend, ends_in_words=False)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%} of {whole:,}" if whole else "-"
