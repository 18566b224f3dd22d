"""For a campaign that trains: its strategies ranked by goodput, and where their recoveries went."""

import pandas as pd

from testbed.analysis.grid import Grid, duration
from testbed.analysis.tables import Tables

_PARTS = {
    "noticing": "notice_ms",
    "regrouping": "regroup_ms",
    "restoring": "restore_ms",
    "redoing": "redo_ms",
}
_HEADER = ["strategy", "goodput", "range", "restarts", *_PARTS]
_LEGEND = (
    "Best first. goodput: the mean of the trials. The four parts are medians of the recoveries."
)


def ranking(tables: Tables) -> "pd.Series[float]":
    """Each strategy's mean goodput, best first, where every strategy has met the same faults."""
    return _paired(tables).groupby("strategy")["goodput"].mean().sort_values(ascending=False)


def grid(tables: Tables) -> Grid | None:
    trials, rows = _paired(tables), []
    for name, goodput in ranking(tables).items():
        ran = trials[trials["strategy"] == name]
        faults = tables.faults[tables.faults["trial"].isin(ran["trial"])]
        parts = (faults[column].dropna() for column in _PARTS.values())
        spread = f"{ran['goodput'].min():.2f}-{ran['goodput'].max():.2f}"
        medians = ["-" if part.empty else duration(part.median()) for part in parts]
        rows.append([str(name), f"{goodput:.2f}", spread, str(ran["restarts"].sum()), *medians])
    return Grid("Survival", _HEADER, rows, _LEGEND, ends_in_words=False) if rows else None


def _paired(tables: Tables) -> pd.DataFrame:
    """A strategy is whatever differs between the trials that meet one scenario and seed."""
    trials = tables.trials.dropna(subset=["restarts", "goodput"])
    keys = [key for key in (*tables.swept, "detector", "response") if trials[key].nunique() > 1]
    names = [_name(dict(row)) for _, row in trials[keys or ["response"]].iterrows()]
    trials = trials.assign(strategy=pd.Series(names, trials.index, object))
    entrants = trials.groupby(["scenario", "seed"])["strategy"].transform("nunique")
    return trials[entrants == len(set(names))]


def _name(values: dict[object, object]) -> str:
    """A word speaks for itself, where a quantity needs its key."""
    words = (
        str(value) if str(value)[:1].isalpha() else f"{str(key).rpartition('.')[2]}={value}"
        for key, value in values.items()
        if (key, value) != ("response", "none") or len(values) == 1
    )
    return " + ".join(words)
