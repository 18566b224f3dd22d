"""For a campaign that trains: its strategies ranked by goodput, and where their recoveries went."""

from collections.abc import Sequence

import pandas as pd

from testbed.analysis.scorecard import Scorecards
from testbed.analysis.tables import Tables
from testbed.text.tables import TextTable

_PARTS = ("notice", "regroup", "restore", "redo")
_HEADER = ["strategy", "trials", "relative", "range", "dead", "restarts", *_PARTS]
_LEGEND = (
    "relative: mean goodput, against the quickest baseline of the trials that met the same faults. "
    "dead: at the end."
)


def ranking(tables: Tables) -> "pd.Series[float]":
    """Each strategy's mean goodput, best first, where every strategy has met the same faults."""
    return _paired(tables).groupby("strategy")["goodput"].mean().sort_values(ascending=False)


def grid(tables: Tables) -> TextTable | None:
    trials, scorecards, rows = _paired(tables), Scorecards(tables), []
    for name, goodput in ranking(tables).items():
        ran = trials[trials["strategy"] == name]
        spread = f"{ran['goodput'].min():.2f}-{ran['goodput'].max():.2f}"
        counts = (ran["ending"].count(), ran["restarts"].sum())
        parts = (scorecards.of(ran).time(f"{part}_ms") for part in _PARTS)
        ours = f"{name}{'' if (ran['status'] == 'ok').all() else ' *'}"
        rows.append([ours, str(len(ran)), f"{goodput:.2f}", spread, *map(str, counts), *parts])
    return TextTable("Survival", _HEADER, rows, _LEGEND, ends_in_words=False) if rows else None


def _paired(tables: Tables) -> pd.DataFrame:
    """A strategy is whatever differs between the trials that meet one scenario and seed."""
    trials = tables.trials.query("status != 'error'").dropna(subset=["restarts", "goodput"])
    keys = [key for key in (*tables.swept, "detector", "response") if trials[key].nunique() > 1]
    names = [_name(dict(row)) for _, row in trials[keys or ["response"]].iterrows()]
    trials = trials.assign(strategy=pd.Series(names, trials.index, object))
    # Doubtful trials count only if no schedule was met by every strategy in a sound one.
    sound = _met_by_all(trials[trials["status"] == "ok"], len(set(names)))
    trials = sound if len(sound) else _met_by_all(trials, len(set(names)))
    return trials.assign(goodput=against_the_quickest(trials))


def _met_by_all(trials: pd.DataFrame, strategies: int) -> pd.DataFrame:
    met = trials.groupby(["scenario", "seed"])["strategy"].transform("nunique")
    return trials[met == strategies]


def against_the_quickest(trials: pd.DataFrame, swept: Sequence[str] = ()) -> "pd.Series[float]":
    """Goodput against the quickest baseline that the job had with the same faults.

    Against its own baseline, a contender would not be charged for slowing every step.
    """
    baselines = trials.groupby(["scenario", "seed", "job", *swept])["baseline_step_ms"]
    return trials["goodput"] * baselines.transform("min") / trials["baseline_step_ms"]


def _name(values: dict[object, object]) -> str:
    """A word speaks for itself, where a quantity needs its key."""
    words = (
        str(value) if str(value)[:1].isalpha() else f"{str(key).rpartition('.')[2]}={value}"
        for key, value in values.items()
        if (key, value) != ("response", "none") or len(values) == 1
    )
    return " + ".join(words)
