"""For a campaign that trains: its strategies ranked by goodput, and where their recoveries went."""

import pandas as pd

from testbed.analysis.grid import Grid
from testbed.analysis.medians import median_time
from testbed.analysis.tables import Tables

_PARTS = ("notice", "regroup", "restore", "redo")
_HEADER = ["strategy", "trials", "goodput", "range", "dead", "restarts", *_PARTS]
_LEGEND = (
    "goodput: the mean, against the quickest baseline of the same faults' trials. dead: at the end."
)


def ranking(tables: Tables) -> "pd.Series[float]":
    """Each strategy's mean goodput, best first, where every strategy has met the same faults."""
    return _paired(tables).groupby("strategy")["goodput"].mean().sort_values(ascending=False)


def grid(tables: Tables) -> Grid | None:
    trials, rows = _paired(tables), []
    for name, goodput in ranking(tables).items():
        ran = trials[trials["strategy"] == name]
        faults = tables.faults[tables.faults["trial"].isin(ran["trial"])]
        spread = f"{ran['goodput'].min():.2f}-{ran['goodput'].max():.2f}"
        counts = (ran["ending"].count(), ran["restarts"].sum())
        parts = (median_time(faults, f"{part}_ms") for part in _PARTS)
        ours = f"{name}{'' if (ran['status'] == 'ok').all() else ' *'}"
        rows.append([ours, str(len(ran)), f"{goodput:.2f}", spread, *map(str, counts), *parts])
    return Grid("Survival", _HEADER, rows, _LEGEND, ends_in_words=False) if rows else None


def _paired(tables: Tables) -> pd.DataFrame:
    """A strategy is whatever differs between the trials that meet one scenario and seed."""
    trials = tables.trials.dropna(subset=["restarts", "goodput"])
    keys = [key for key in (*tables.swept, "detector", "response") if trials[key].nunique() > 1]
    names = [_name(dict(row)) for _, row in trials[keys or ["response"]].iterrows()]
    trials = trials.assign(strategy=pd.Series(names, trials.index, object))
    blocks = trials.groupby(["scenario", "seed"])
    # Against its own baseline, a strategy would not be charged for slowing every step.
    scale = blocks["baseline_step_ms"].transform("min") / trials["baseline_step_ms"]
    met_by_all = blocks["strategy"].transform("nunique") == len(set(names))
    return trials.assign(goodput=trials["goodput"] * scale)[met_by_all]


def _name(values: dict[object, object]) -> str:
    """A word speaks for itself, where a quantity needs its key."""
    words = (
        str(value) if str(value)[:1].isalpha() else f"{str(key).rpartition('.')[2]}={value}"
        for key, value in values.items()
        if (key, value) != ("response", "none") or len(values) == 1
    )
    return " + ".join(words)
