"""The marks of all a campaign's trials, added up."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from testbed.analysis.scoring.card import WHOLE, WITH_DECOYS, WITHOUT_OPTICS, Card, Mark
from testbed.analysis.scoring.decoys import DECOYS
from testbed.spec.units import MS
from testbed.text.durations import format_duration
from testbed.text.tables import TextTable

_OTHER_VIEWS = {WITHOUT_OPTICS: "no optics", WITH_DECOYS: "decoys"}


@dataclass(frozen=True)
class Score:
    """What could not be worked out, for want of accusations or of faults, is None."""

    method: str
    true: int
    false: int
    due: int
    seen: int
    precision: float | None
    recall: float | None
    detect_ms: float | None
    """The median, over the faults that it saw."""
    cores: float


def scores(cards: Sequence[Card]) -> list[Score]:
    by_method = defaultdict(list)
    for card in cards:
        for method, mark in card.marks.items():
            by_method[method].append(mark)
    return [_score(method, marks) for method, marks in by_method.items()]


def failures(cards: Sequence[Card]) -> list[str]:
    """Each trial that the diagnosis got wrong, or in which it saw nothing."""
    return [
        f"{card.trial}: {', '.join(card.truth[:3]) or 'nothing was wrong'}: "
        + ("unseen" if grade == "unseen" else f"{card.accusations[0].culprit} was blamed")
        for card in cards
        if (grade := card.grades[WHOLE]) not in ("right", "quiet")
    ]


def grids(cards: Sequence[Card]) -> list[TextTable]:
    return [_of_scenarios(cards), _of_methods(scores(cards))] if cards else []


def _score(method: str, marks: list[Mark]) -> Score:
    true, false, due = (sum(counts) for counts in zip(*(mark[:3] for mark in marks), strict=True))
    delays_ms = [ms for mark in marks for ms in mark.delays_ms]
    return Score(
        method,
        true,
        false,
        due,
        len(delays_ms),
        precision=round(true / (true + false), 4) if true + false else None,
        recall=round(len(delays_ms) / due, 4) if due else None,
        detect_ms=statistics.median(delays_ms) if delays_ms else None,
        cores=round(statistics.fmean(mark.cores for mark in marks), 4),
    )


def _of_scenarios(cards: Sequence[Card]) -> TextTable:
    views = [view for view in _OTHER_VIEWS if all(view in card.grades for card in cards)]

    def row(name: str, its: list[Card]) -> list[str]:
        grades = Counter(card.grades[WHOLE] for card in its)
        counts = [grades["right"] + grades["quiet"], grades["wrong"] + grades["false"]]
        others = (sum(card.grades[view] in ("right", "quiet") for card in its) for view in views)
        why = sum(card.knows_why for card in its) if any(card.truth for card in its) else "-"
        return [name, *map(str, (len(its), *counts, grades["unseen"], why, *others))]

    by_scenario = defaultdict(list)
    for card in cards:
        by_scenario[card.scenario].append(card)
    totals = {
        "all with a fault": [card for card in cards if card.truth],
        "all with none": [card for card in cards if not card.truth],
    }
    groups = [*by_scenario.items(), *(totals.items() if len(by_scenario) > 1 else ())]
    legend = (
        "Trials, by their likeliest finding. With no fault, it is right to accuse nothing.\n"
        "and why: it had the kind of trouble right too."
    )
    if views:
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
        *map(_OTHER_VIEWS.__getitem__, views),
    ]
    rows = [row(name, its) for name, its in groups if its]
    return TextTable("Was the culprit named?", header, rows, legend, ends_in_words=False)


def _of_methods(found: list[Score]) -> TextTable:
    rows = [
        [
            it.method,
            _share(it.true, it.true + it.false),
            _share(it.seen, it.due),
            "-" if it.detect_ms is None else format_duration(it.detect_ms * MS),
            f"{it.cores:.3f}",
        ]
        for it in found
    ]
    legend = (
        "precision: of the culprits that it named. recall: of the faults that it is meant to see.\n"
        "time: median, from onset. cores: of its source; the four that read counters share one."
    )
    header = ["method", "precision", "recall", "time", "cores"]
    return TextTable("Each method's score", header, rows, legend, ends_in_words=False)


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%} of {whole:,}" if whole else "-"
