"""A campaign's result in one sentence. It compares only trials that every contender ran."""

import pandas as pd

from testbed.analysis.tables import Tables

_A_TIE = 1.2  # totals closer than this factor, or than the floor, are not told apart
_FLOOR_S = 0.005


def contenders(rows: pd.DataFrame, trials: pd.DataFrame) -> "pd.Series[str]":
    """Each row's detector, with its response where the campaign has more than one."""
    if trials["response"].nunique() > 1:
        return rows["detector"] + " + " + rows["response"]
    return rows["detector"]


def finding(tables: Tables) -> str:
    trials = tables.trials[tables.trials["status"] != "error"]
    if trials.empty:
        return "No trial finished, so there is no finding."
    trials = trials.assign(contender=contenders(trials, tables.trials))
    entrants = trials.groupby(["scenario", "seed"])["contender"].transform("nunique")
    trials = trials[entrants == trials["contender"].nunique()]
    if trials.empty:
        return "No scenario was finished by every detector, so there is no finding."
    doubtful = (trials["status"] == "inconclusive").sum()
    caveat = f" ({doubtful} of {len(trials)} trials inconclusive)" if doubtful else ""
    return "; ".join(filter(None, (_ghosts(trials), _survival(trials)))) + caveat + "."


def _ghosts(trials: pd.DataFrame) -> str:
    wrong_s = trials["ghost_up_s"] + trials["ghost_down_s"]
    totals = wrong_s.groupby(trials["contender"], sort=False).sum().sort_values(kind="stable")
    least = totals.iloc[0]
    tied = totals <= max(least * _A_TIE, least + _FLOOR_S)
    best, amount = _list(list(totals.index[tied])), f"{_round(least)} link-seconds"
    if not totals.any():
        return f"No ghost appeared under {best}"
    if tied.all():
        return f"Ghosts lasted {'about ' * (len(totals) > 1)}{amount} under {best}"
    others = _list([f"{_round(total)} under {name}" for name, total in totals[~tied].items()])
    return f"Ghosts were shortest under {best}: {amount} in all, against {others}"


def _survival(trials: pd.DataFrame) -> str:
    jobs = trials[trials["outcome"] != "no-job"]
    if jobs.empty:
        return ""
    deaths = (jobs["outcome"] == "died").groupby(jobs["contender"], sort=False).agg(["sum", "size"])
    lost = [f"{n} of {of} under {name}" for name, n, of in deaths.itertuples() if n]
    if not lost:
        return "the job survived every trial"
    spared = list(deaths.index[deaths["sum"] == 0])
    lost[0] = lost[0].replace(" under ", " trials under ", 1)
    return f"the job died in {_list(lost)}" + (
        f", and never under {_list(spared, 'or')}" if spared else ""
    )


def _round(seconds: float) -> str:
    return (
        f"{seconds:.0f}"
        if seconds >= 100
        else f"{seconds:.2g}"
        if seconds < 1
        else f"{seconds:.1f}"
    )


def _list(items: list[str], joint: str = "and") -> str:
    return f"{', '.join(items[:-1])} {joint} {items[-1]}" if len(items) > 1 else items[0]
