"""A campaign's result in one sentence. It compares only trials that every contender ran."""

import pandas as pd

from testbed.analysis.survival import ranking
from testbed.analysis.tables import Tables, is_censored

_A_TIE = 1.2  # totals closer than this factor, or than the floor, are not told apart
_FLOOR_S = 0.005


def contenders(rows: pd.DataFrame, trials: pd.DataFrame) -> "pd.Series[str]":
    """Each row's detector, with its response where the campaign has more than one."""
    if trials["response"].nunique() > 1:
        return rows["detector"] + " + " + rows["response"]
    return rows["detector"]


def without_lock_losses(faults: pd.DataFrame) -> pd.DataFrame:
    """A module that loses frames counts as that one grey fault, and not again for each flap."""
    optical = faults["kind"] == "ber"
    lossy = optical & (faults["class"] == "degraded")
    marginal = lossy.groupby([faults["trial"], faults["target"]], dropna=False).transform("any")
    return faults[lossy | ~(optical & marginal)]


def finding(tables: Tables) -> str:
    trials = tables.trials[tables.trials["status"] != "error"]
    if trials.empty:
        return "No trial finished, so there is no finding."
    trials = trials.assign(contender=contenders(trials, tables.trials))
    entrants = trials.groupby(["scenario", "seed", *tables.swept], sort=False)[
        "contender"
    ].transform("nunique")
    trials = trials[entrants == trials["contender"].nunique()]
    if trials.empty:
        return "No scenario was finished by every detector, so there is no finding."
    once = trials.drop_duplicates("trial")  # each job's row repeats the fabric's figures
    doubtful = trials.loc[trials["status"] == "inconclusive", "trial"].nunique()
    caveat = f" ({doubtful} of {len(once)} trials inconclusive)" if doubtful else ""
    faults = tables.faults[tables.faults["trial"].isin(trials["trial"])]
    opening = _noticed(faults) if (faults["class"] == "degraded").any() else _ghosts(once, faults)
    jobs = trials.groupby("job", sort=False)
    fates = [_survival(rows, f"job {n}" if jobs.ngroups > 1 else "the job") for n, rows in jobs]
    clauses = (opening, _false_alarms(once), *fates, _best_strategy(tables))
    return "; ".join(filter(None, clauses)) + caveat + "."


def _ghosts(trials: pd.DataFrame, faults: pd.DataFrame) -> str:
    totals = trials.groupby("detector", sort=False)["ghost_up_s"].sum().sort_values(kind="stable")
    cut_short = is_censored(faults, "ghost_up_s")
    bounded = set(faults.loc[cut_short, "detector"])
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


def _noticed(faults: pd.DataFrame) -> str:
    """Where links are degraded and not dead, ghosts would tell nothing."""
    faults = without_lock_losses(faults)
    faults = faults[faults["class"] != "stress"].drop_duplicates(["trial", "fault"])
    noticed = faults["detected"].isin(["yes", "late", "already-down"])
    by_detector = noticed.groupby(faults["detector"], sort=False)
    counts = by_detector.sum().sort_values(ascending=False, kind="stable")
    tallies = [f"{count or 'none'} under {name}" for name, count in counts.items()]
    return f"Faults noticed, out of {by_detector.size().max()}: {_list(tallies)}"


def _false_alarms(trials: pd.DataFrame) -> str:
    alarms = trials.groupby("detector", sort=False)["false_alarms"].sum()
    counts = [f"{name} ({count})" for name, count in alarms.items() if count]
    return f"false alarms came from {_list(counts)}" if counts else ""


def _survival(trials: pd.DataFrame, job: str) -> str:
    jobs = trials[trials["outcome"] != "no-job"]
    if jobs.empty:
        return ""
    died = jobs["outcome"] == "died"
    stalled = is_censored(jobs, "outcome") & ~died
    if not (died | stalled).any():
        return f"{job} survived every trial"
    clauses = []
    if died.any():
        clauses.append(f"died {_tally(died, jobs)}")
        unharmed = (~died & ~stalled).groupby(jobs["contender"], sort=False).all()
        if unharmed.any():
            clauses[0] += f", never under {_list(list(unharmed.index[unharmed]), 'or')}"
    if stalled.any():
        clauses.append(f"was still stalled at the end {_tally(stalled, jobs)}")
    return f"{job} " + ", and ".join(clauses)


def _best_strategy(tables: Tables) -> str:
    if len(ranked := ranking(tables)) < 2:
        return ""
    best, worst = (f"{ranked.iloc[n]:.2f} under {ranked.index[n]}" for n in (0, -1))
    return f"goodput ranged from {best} to {worst}"


def _tally(happened: "pd.Series[bool]", jobs: pd.DataFrame) -> str:
    by_contender = happened.groupby(jobs["contender"], sort=False)
    counts, ran = by_contender.sum(), by_contender.size().max()
    return ", ".join(
        f"in {'every trial' if count == ran else f'{count} of {ran} trials'} "
        f"under {_list(list(counts.index[counts == count]))}"
        for count in sorted(set(counts) - {0}, reverse=True)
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
