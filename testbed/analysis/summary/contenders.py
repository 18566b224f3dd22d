"""Makes each point of a sweep a contender of its own, so that no summary pools two points.

A swept key is a setting, which an engineer chooses, or a condition, which says what a trial
meets. Settings are compared with each other, and only under equal conditions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from testbed.analysis.tables import Tables, contenders
from testbed.text.wording import counted, join

_CONDITIONS = ("faults", "scenarios", "duration", "warmup")
_NAMED_BY = {"detectors": "detector", "responses": "response"}
_LONGEST_LIST, _MOST_FAMILIES = 130, 3
_VAGUE_WORDS = ("kind", "name", "time")


def varied(tables: Tables) -> list[str]:
    """The swept keys that took more than one value."""
    return [key for key in tables.swept if tables.trials[key].nunique() > 1]


def settings(tables: Tables) -> list[str]:
    return [key for key in varied(tables) if not _is_condition(key)]


def by_setting(tables: Tables) -> Tables:
    """The tables with the settings in each detector's name. The conditions are still swept."""
    return _with_keys_in_names(tables, settings(tables))


def by_setting_and_condition(tables: Tables) -> Tables:
    """The tables with every value that varied in each detector's name."""
    return _with_keys_in_names(tables, varied(tables))


def under_each_condition(tables: Tables) -> Iterator[tuple[str, Tables]]:
    """Each combination of the keys that vary, as words, and its part of the tables."""
    if not (keys := varied(tables)):
        yield "", tables
        return
    for values, trials in tables.trials.groupby(keys, sort=False):
        faults = tables.faults[tables.faults["trial"].isin(trials["trial"])]
        words = ", ".join(f"{key}={value}" for key, value in zip(keys, values, strict=True))
        yield words, replace(tables, trials=trials, faults=faults)


def short_names(tables: Tables) -> dict[str, str]:
    """Each swept key's last word, or the whole key where that word would be ambiguous."""
    detectors = set(tables.trials["detector"])
    words = {key: key.rpartition(".")[2] for key in tables.swept}

    def is_ambiguous(key: str) -> bool:
        of_unknown_detector = len(detectors) > 1 and _owner(key) not in {None, *detectors}
        is_vague = words[key].isdigit() or words[key] in _VAGUE_WORDS
        is_shared = list(words.values()).count(words[key]) > 1
        return of_unknown_detector or is_vague or is_shared or _is_condition(key)

    return {key: key if is_ambiguous(key) else word for key, word in words.items()}


def listed(names: Sequence[str], conjunction: str = "and") -> str:
    """Contenders, for a sentence. A list too long to read counts each detector's settings."""
    if len(names) <= 2 or len(join(names)) <= _LONGEST_LIST:
        return join(names, conjunction)
    families: dict[str, list[str]] = {}
    for name in names:
        families.setdefault(name.partition(" (")[0], []).append(name)
    named = list(families.items())[:_MOST_FAMILIES]
    words = [f"{len(kin)} settings of {name}" if kin[1:] else kin[0] for name, kin in named]
    if rest := len(names) - sum(len(kin) for _, kin in named):
        words.append(counted(rest, "other"))
    return join(words, conjunction)


def _is_condition(key: str) -> bool:
    return key.partition(".")[0] in _CONDITIONS


def _owner(key: str) -> str | None:
    """The detector that a key such as `detectors.bfd.interval` belongs to."""
    section, *path = key.split(".")
    return path[0] if section == "detectors" and path else None


def _with_keys_in_names(tables: Tables, keys: Sequence[str]) -> Tables:
    """The response moves into the name too, so that the values come last."""
    if not keys:
        return tables
    trials, short = tables.trials, short_names(tables)
    values = [
        [
            f"{short[key]}={value}" if matters else ""
            for value, matters in zip(trials[key], _matters(key, trials), strict=True)
        ]
        for key in keys
    ]
    names = {
        trial: f"{name} ({point})" if (point := ", ".join(filter(None, parts))) else name
        for trial, name, *parts in zip(
            trials["trial"], contenders(trials, trials), *values, strict=True
        )
    }

    def renamed(rows: pd.DataFrame) -> pd.DataFrame:
        detectors = rows["trial"].map(names).astype(object)
        return rows.drop(columns=list(keys)).assign(detector=detectors, response="")

    return replace(tables, faults=renamed(tables.faults), trials=renamed(trials))


def _matters(key: str, trials: pd.DataFrame) -> "pd.Series[bool]":
    """For each trial, whether the key's value adds anything to the name of its contender.

    One detector's timer changes nothing for another, whose trials are then repeats of one setting.
    """
    known = trials[key].notna()
    if key in _NAMED_BY:
        return known & (trials.groupby(_NAMED_BY[key])[key].transform("nunique") > 1)
    is_own = trials["detector"] == _owner(key)
    return known & is_own if is_own.any() else known
