"""A campaign's result in one sentence. It compares only trials that every contender ran."""

import pandas as pd

from testbed.analysis.tables import Tables, is_censored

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
    return (
        "; ".join(filter(None, (_ghosts(trials, tables.faults), _survival(trials)))) + caveat + "."
    )


def _ghosts(trials: pd.DataFrame, faults: pd.DataFrame) -> str:
    wrong_s = trials["ghost_up_s"] + trials["ghost_down_s"]
    totals = wrong_s.groupby(trials["detector"], sort=False).sum().sort_values(kind="stable")
    cut_short = is_censored(faults, "ghost_up_s") | is_censored(faults, "ghost_down_s")
    bounded = set(faults.loc[cut_short & faults["trial"].isin(trials["trial"]), "detector"])
    amounts = {n: "at least " * (n in bounded) + _round(total) for n, total in totals.items()}
    least = totals.iloc[0]
    tied = totals <= max(least * _A_TIE, least + _FLOOR_S)
    best, amount = _list(list(totals.index[tied])), f"{amounts[totals.index[0]]} link-seconds"
    if not totals.any():
        return f"No ghost appeared under {best}"
    if tied.all():
        return f"Ghosts lasted {'about ' * (len(totals) > 1 and not bounded)}{amount} under {best}"
    others = _list([f"{amounts[name]} under {name}" for name in totals.index[~tied]])
    return f"Ghosts were shortest under {best}: {amount} in all, against {others}"


def _survival(trials: pd.DataFrame) -> str:
    jobs = trials[trials["outcome"] != "no-job"]
    if jobs.empty:
        return ""
    died = (jobs["outcome"] == "died").groupby(jobs["contender"], sort=False)
    deaths, ran = died.sum(), died.size().max()
    if not deaths.any():
        return "the job survived every trial"
    tallies = []
    for count in sorted(set(deaths), reverse=True):
        names = list(deaths.index[deaths == count])
        if not count:
            tallies.append(f"never under {_list(names, 'or')}")
        else:
            share = "every trial" if count == ran else f"{count} of {ran} trials"
            tallies.append(f"in {share} under {_list(names)}")
    return "the job died " + ", ".join(tallies)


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
