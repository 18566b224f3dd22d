"""A campaign's result in one sentence. It compares only trials that every contender ran.

A detector is named as the best only if the job did no worse under it than under any other.
"""

import pandas as pd

from testbed.analysis.fault_traits import kinds_with
from testbed.analysis.scorecard import Scorecard, Scorecards, goodput_cell
from testbed.analysis.survival import against_the_quickest, ranking
from testbed.analysis.tables import Tables, contenders, is_censored

_A_TIE = 1.2  # totals closer than this factor, or than the floor, are not told apart
_FLOOR_S = 0.005
_BASELINE_WANDER = 0.02  # baselines that differ by less than this share are the same pace

Cards = dict[str, Scorecard]


def without_lock_losses(faults: pd.DataFrame) -> pd.DataFrame:
    """A module that loses frames counts as that one grey fault, and not again for each flap."""
    optical = faults["kind"].isin(kinds_with(lambda traits: traits.flaps_while_degraded))
    lossy = optical & (faults["class"] == "degraded")
    marginal = lossy.groupby([faults["trial"], faults["target"]], dropna=False).transform("any")
    return faults[lossy | ~(optical & marginal)]


def headline(tables: Tables) -> str:
    trials = tables.trials[tables.trials["status"] != "error"]
    if trials.empty:
        return "No trial finished, so there is no finding."
    trials = _run_by_all(trials.assign(contender=contenders(trials, tables.trials)), tables)
    if trials.empty:
        return "No scenario was finished by every detector, so there is no finding."
    sound = _run_by_all(trials[trials["status"] == "ok"], tables, trials["contender"].nunique())
    # With no schedule on which every trial was sound, doubtful figures are all that there is.
    counted, scorecards = sound if len(sound) else trials.assign(status="ok"), Scorecards(tables)
    # Totals of ghosts compare only over the same schedules. The rest is as in the first table.
    paired, shown = _cards(scorecards, counted, "detector"), scorecards.shown(trials)
    by_detector, by_contender = (_cards(scorecards, shown, by) for by in ("detector", "contender"))
    faults = tables.faults[tables.faults["trial"].isin(counted["trial"])]
    grey = (faults["class"] == "degraded").any()
    network, leaders = _noticed(faults) if grey else _ghosts(paired, faults)
    job = _best_strategy(tables) or _goodput(by_contender)
    opening = [network, job]
    if any(_did_worse(leaders, rows, tables.swept) for rows in (counted, shown, trials)):
        opening = [job, network if grey else f"ghosts lasted {_amounts(paired, faults)}"]
    jobs = trials.groupby("job", sort=False)
    fates = [_survival(rows, f"job {n}" if jobs.ngroups > 1 else "the job") for n, rows in jobs]
    clauses = (*opening, _false_alarms(by_detector), _held_down(by_detector), *fates)
    sentence = "; ".join(filter(None, (*clauses, _wrong_sums(trials), _unused(faults))))
    doubtful = trials.loc[trials["status"] == "inconclusive", "trial"].nunique()
    caveat = f" ({doubtful} of {trials['trial'].nunique()} trials inconclusive)" if doubtful else ""
    return f"{sentence[0].upper()}{sentence[1:]}{caveat}."


def _cards(scorecards: Scorecards, trials: pd.DataFrame, by: str) -> Cards:
    return {str(name): scorecards.of(rows) for name, rows in trials.groupby(by, sort=False)}


def _run_by_all(trials: pd.DataFrame, tables: Tables, everyone: int = 0) -> pd.DataFrame:
    by_schedule = trials.groupby(["scenario", "seed", *tables.swept], sort=False)["contender"]
    return trials[by_schedule.transform("nunique") == (everyone or trials["contender"].nunique())]


def _did_worse(leaders: list[str], trials: pd.DataFrame, swept: list[str]) -> bool:
    """Whether, with some response, a job did worse under a leader than under another detector."""
    trials = trials[trials["outcome"] != "no-job"]
    allowance = _BASELINE_WANDER * trials["detector"].isin(leaders)
    trials = trials.assign(
        relative=against_the_quickest(trials, swept) + allowance,
        alive=(trials["outcome"] != "died") & ~is_censored(trials, "outcome"),
    )
    for _, rows in trials.groupby(["response", "job"]):
        means = rows.groupby("detector")[["goodput", "relative", "alive"]].mean()
        means = means.round({"goodput": 2})
        ahead = means.index.isin(leaders)
        if (means[ahead].min() < means[~ahead].max()).any():
            return True
    return False


def _ghosts(cards: Cards, faults: pd.DataFrame) -> tuple[str, list[str]]:
    """The clause, and the detectors that it puts ahead of the rest."""
    names = sorted(cards, key=lambda name: cards[name].ghost_s)
    least_s = cards[names[0]].ghost_s
    tied = [n for n in names if cards[n].ghost_s <= max(least_s * _A_TIE, least_s + _FLOOR_S)]
    if not cards[names[-1]].ghost_s:
        return f"no ghost appeared under {_list(names)}", []
    bounded = _cut_short(faults)
    amount = f"{'at least ' * (names[0] in bounded)}{_round(least_s)}"
    if (most := _round(cards[tied[-1]].ghost_s)) != _round(least_s):
        amount += f" to {'at least ' * (tied[-1] in bounded)}{most}"
    if tied == names:
        return f"ghosts lasted {amount} link-seconds under {_list(names)}", []
    others = _amounts({name: cards[name] for name in names if name not in tied}, faults, unit="")
    best = f"ghosts were shortest under {_list(tied)}: {amount} link-seconds in all"
    return f"{best}, against {others}", tied


def _amounts(cards: Cards, faults: pd.DataFrame, unit: str = " link-seconds") -> str:
    bounded = _cut_short(faults)
    return _list(
        [
            f"{'at least ' * (name in bounded)}{_round(card.ghost_s)}{unit * (not n)} under {name}"
            for n, (name, card) in enumerate(sorted(cards.items(), key=lambda it: it[1].ghost_s))
        ]
    )


def _cut_short(faults: pd.DataFrame) -> set[str]:
    return set(faults.loc[is_censored(faults, "ghost_up_s"), "detector"])


def _noticed(faults: pd.DataFrame) -> tuple[str, list[str]]:
    """Where links are degraded and not dead, ghosts would tell nothing."""
    faults = without_lock_losses(faults)
    faults = faults[faults["class"] != "stress"].drop_duplicates(["trial", "fault"])
    noticed = faults["detected"].isin(["yes", "late", "already-down"])
    by_detector = noticed.groupby(faults["detector"], sort=False)
    counts = by_detector.sum().sort_values(ascending=False, kind="stable")
    tallies = [f"{count or 'none'} under {name}" for name, count in counts.items()]
    leaders = list(counts.index[counts == counts.max()])
    return f"faults noticed, out of {by_detector.size().max()}: {_list(tallies)}", leaders


def _goodput(cards: Cards) -> str:
    """Best first, with contenders that round to the same figure together."""
    known = {name: card.goodput for name, card in cards.items() if card.goodput is not None}
    by_figure: dict[str, list[str]] = {}
    for name in sorted(known, key=lambda name: -round(known[name], 2)):
        by_figure.setdefault(goodput_cell(known[name]), []).append(name)
    figures = [f"{figure} under {_list(names)}" for figure, names in by_figure.items()]
    return f"goodput was {', '.join(figures)}" if figures else ""


def _false_alarms(cards: Cards) -> str:
    counts = [f"{name} ({card.false_alarms})" for name, card in cards.items() if card.false_alarms]
    return f"false alarms came from {_list(counts)}" if counts else ""


def _held_down(cards: Cards) -> str:
    """Every detector needs a moment to see a repair, so only the longest is named."""
    name, card = max(cards.items(), key=lambda item: item[1].held_down_s)
    if card.held_down_s <= max(_FLOOR_S, card.ghost_s * _A_TIE):
        return ""
    return f"{name} held healthy links down for {_round(card.held_down_s)} link-seconds"


def _wrong_sums(trials: pd.DataFrame) -> str:
    wrong = trials["wrong_steps"].sum()
    return f"the sum was wrong in {wrong} {'step' if wrong == 1 else 'steps'}" if wrong else ""


def _unused(faults: pd.DataFrame) -> str:
    met = faults[faults["outcome"] != "no-job"]
    if met.empty or (met["in_use"] != "no").any():
        return ""
    return "every fault hit links that the job was not using"


def _survival(trials: pd.DataFrame, job: str) -> str:
    jobs = trials[trials["outcome"] != "no-job"]
    if jobs.empty:
        return ""
    died = jobs["outcome"] == "died"
    stalled = is_censored(jobs, "outcome") & ~died
    restarted = jobs["outcome"] == "restarted"
    if not (died | stalled | restarted).any():
        return f"{job} survived every trial"
    clauses = []
    if died.any():
        clauses.append(f"died {_tally(died, jobs)}")
        unharmed = (~died & ~stalled).groupby(jobs["contender"], sort=False).all()
        if unharmed.any():
            clauses[0] += f", never under {_list(list(unharmed.index[unharmed]), 'or')}"
    if restarted.any():
        clauses.append(f"had to restart {_tally(restarted, jobs)}")
    if stalled.any():
        clauses.append(f"was still stalled at the end {_tally(stalled, jobs)}")
    return f"{job} " + ", and ".join(clauses)


def _best_strategy(tables: Tables) -> str:
    if len(ranked := ranking(tables)) < 2:
        return ""
    best, worst = (f"{ranked.iloc[n]:.2f} under {ranked.index[n]}" for n in (0, -1))
    return f"relative goodput ranged from {best} to {worst}"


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
