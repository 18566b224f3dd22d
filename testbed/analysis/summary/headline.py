"""A campaign's result in one sentence. It compares only trials that every contender ran.

A detector is named as the best only if the job did no worse under it than under any other. A
sweep gets a sentence for each condition, which opens with its best setting.
"""

from collections.abc import Callable, Mapping, Sequence

import pandas as pd

from testbed.analysis.summary import contenders, decision, standings
from testbed.analysis.summary.aggregates import Aggregate, Aggregator, without_lock_losses
from testbed.analysis.summary.routing import no_path_left
from testbed.analysis.summary.standings import BASELINE_TOLERANCE, Contest, is_about, run_by_all
from testbed.analysis.summary.survival import ranking, relative_goodput
from testbed.analysis.summary.trust import proves_nothing_of_the_job
from testbed.analysis.summary.wording import in_trials, link_seconds, sentences
from testbed.analysis.tables import Tables, is_censored
from testbed.analysis.tables import contenders as contender_names
from testbed.columns import PerFault, PerTrial
from testbed.text.wording import counted, join, some_of

_MOST_CONDITIONS, _MOST_FIGURES = 3, 6

Groups = dict[str, Aggregate]


def headline(tables: Tables, contests: Sequence[Contest] | None = None) -> str:
    """A caller that already has the campaign's `contests` may pass them, to save the work."""
    trials = tables.trials[tables.trials["status"] != "error"]
    if trials.empty:
        return "No trial finished, so there is no finding."
    if contenders.varied(tables):
        found = _of_sweep(tables, standings.contests(tables) if contests is None else contests)
    else:
        trials = run_by_all(trials.assign(contender=contender_names(trials, tables.trials)))
        found = _of_detectors(tables, trials) if len(trials) else ""
    return found or "No scenario was finished by every detector, so there is no finding."


def _of_detectors(tables: Tables, trials: pd.DataFrame) -> str:
    sound = run_by_all(trials[trials["status"] == "ok"], trials["contender"].nunique())
    # If no schedule has a sound trial of every contender, the inconclusive trials have to do.
    compared, aggregator = sound if len(sound) else trials.assign(status="ok"), Aggregator(tables)
    # Ghost totals are comparable only over the same schedules. Other figures match the first table.
    paired, shown = _aggregates(aggregator, compared, "detector"), aggregator.shown(trials)
    by_detector, by_contender = (
        _aggregates(aggregator, shown, by) for by in ("detector", "contender")
    )
    faults = tables.faults[tables.faults["trial"].isin(compared["trial"])]
    has_impairments = (faults["class"] == "degraded").any()
    network, leaders = _noticed(faults) if has_impairments else _ghosts(paired, faults)
    job = _best_strategy(tables) or _goodput(by_contender)
    opening = [network, job]
    if any(_did_worse(leaders, rows) for rows in (compared, shown, trials)):
        opening = [
            job,
            network if has_impairments else f"ghosts lasted {_ghost_totals(paired, faults)}",
        ]
    opening.append(_goodput_at_line_rate(by_contender))
    return _with_costs(opening, by_detector, trials, Tables(faults, trials))


def _of_sweep(tables: Tables, contests: Sequence[Contest]) -> str:
    if len(contests) > _MOST_CONDITIONS:
        contests = decision.hardest_first(contests)
    strategies = _best_strategy(tables) if len(contests) == 1 else ""
    told = [_of_contest(contest, strategies) for contest in contests[:_MOST_CONDITIONS]]
    if left := len(contests[_MOST_CONDITIONS:]):
        told.append(f"The ranking also has {counted(left, 'condition')} no harder than these.")
    return " ".join(told)


def _of_contest(contest: Contest, strategies: str) -> str:
    groups = {it.name: it.figures for it in contest.standings}
    trials = pd.concat([it.trials for it in contest.standings])
    opening = [
        f"with {contest.condition}, " * bool(contest.condition) + decision.choice(contest),
        strategies,
        _goodput_at_line_rate(groups, "goodput")
        or ("" if strategies else _goodput(groups) or _ghosts_in_a_trial(groups)),
    ]
    return _with_costs(opening, groups, trials, contest.tables, named=contest.best[0].name)


def _with_costs(
    opening: list[str], groups: Groups, trials: pd.DataFrame, tables: Tables, named: str = ""
) -> str:
    """The sentence: its opening clauses, and then those that every headline owes its reader."""
    jobs = trials.groupby("job", sort=False)
    clauses = (
        *opening,
        _false_alarms(groups, most=_MOST_FIGURES if named else len(groups)),
        _held_down(groups, named),
        *(_survival(rows, f"job {name}" if jobs.ngroups > 1 else "the job") for name, rows in jobs),
        no_path_left(tables),
        _wrong_sums(trials),
        proves_nothing_of_the_job(tables),
    )
    inconclusive = trials.loc[trials["status"] == "inconclusive", "trial"].nunique()
    caveat = f" ({inconclusive} of {trials['trial'].nunique()} trials inconclusive)"
    return sentences("; ".join(filter(None, clauses)) + caveat * bool(inconclusive))


def _aggregates(aggregator: Aggregator, trials: pd.DataFrame, by: str) -> Groups:
    return {str(name): aggregator.of(rows) for name, rows in trials.groupby(by, sort=False)}


def _did_worse(leaders: list[str], trials: pd.DataFrame) -> bool:
    """Whether, with some response, a job did worse under a leader than under another detector."""
    trials = trials[trials["outcome"] != "no-job"]
    allowance = BASELINE_TOLERANCE * trials["detector"].isin(leaders)
    trials = trials.assign(
        relative=relative_goodput(trials) + allowance,
        alive=(trials["outcome"] != "died") & ~is_censored(trials, "outcome"),
    )
    for _, rows in trials.groupby(["response", "job"]):
        means = rows.groupby("detector")[["goodput", "relative", "alive"]].mean()
        means = means.round({"goodput": 2})
        ahead = means.index.isin(leaders)
        if (means[ahead].min() < means[~ahead].max()).any():
            return True
    return False


def _ghosts(groups: Groups, faults: pd.DataFrame) -> tuple[str, list[str]]:
    """The clause about ghosts, and the detectors that it names as the best."""
    names = sorted(groups, key=lambda name: groups[name].ghost_s)
    least_s = groups[names[0]].ghost_s
    tied = [name for name in names if is_about(groups[name].ghost_s, least_s)]
    if not groups[names[-1]].ghost_s:
        return f"no ghost appeared under {join(names)}", []
    bounded = _censored_detectors(faults)
    amount = f"{'at least ' * (names[0] in bounded)}{link_seconds(least_s)}"
    if (most := link_seconds(groups[tied[-1]].ghost_s)) != link_seconds(least_s):
        amount += f" to {'at least ' * (tied[-1] in bounded)}{most}"
    if tied == names:
        return f"ghosts lasted {amount} link-seconds under {join(names)}", []
    others = _ghost_totals(
        {name: groups[name] for name in names if name not in tied}, faults, unit=""
    )
    best = f"ghosts were shortest under {join(tied)}: {amount} link-seconds in all"
    return f"{best}, against {others}", tied


def _ghost_totals(groups: Groups, faults: pd.DataFrame, unit: str = " link-seconds") -> str:
    bounded = _censored_detectors(faults)
    totals: list[str] = []
    for name, group in sorted(groups.items(), key=lambda item: item[1].ghost_s):
        amount = "at least " * (name in bounded) + link_seconds(group.ghost_s)
        totals.append(f"{amount}{'' if totals else unit} under {name}")
    return join(totals)


def _censored_detectors(faults: pd.DataFrame) -> set[str]:
    """The detectors whose total of ghosts is only a lower bound."""
    return set(faults.loc[is_censored(faults, "ghost_up_s"), "detector"])


def _noticed(faults: pd.DataFrame) -> tuple[str, list[str]]:
    """The clause about detected faults, and its best detectors. A degraded link is no ghost."""
    faults = without_lock_losses(faults)
    faults = faults[faults["class"] != "stress"].drop_duplicates(["trial", "fault"])
    noticed = faults["detected"].isin(["yes", "late", "already-down"])
    by_detector = noticed.groupby(faults["detector"], sort=False)
    counts = by_detector.sum().sort_values(ascending=False, kind="stable")
    tallies = [f"{count or 'none'} under {name}" for name, count in counts.items()]
    leaders = list(counts.index[counts == counts.max()])
    return f"faults noticed, out of {by_detector.size().max()}: {join(tallies)}", leaders


def _ranked(values: Mapping[str, float], show: Callable[[str], str]) -> str:
    """Each contender's figure, highest first. Those that are shown alike are listed together."""
    by_figure: dict[str, list[str]] = {}
    for name in sorted(values, key=lambda name: -values[name]):
        by_figure.setdefault(show(name), []).append(name)
    figures = [f"{figure} under {contenders.listed(names)}" for figure, names in by_figure.items()]
    if len(figures) > _MOST_FIGURES:
        figures = [*figures[:2], f"and so on to {figures[-1]}"]
    return ", ".join(figures)


def _goodput(groups: Groups) -> str:
    known = {n: round(group.goodput, 2) for n, group in groups.items() if group.goodput is not None}
    figures = _ranked(
        known, lambda n: "at most " * groups[n].goodput_is_bounded + PerTrial.goodput.show(known[n])
    )
    return figures and f"goodput was {figures}"


def _goodput_at_line_rate(groups: Groups, subject: str = "it") -> str:
    """The simulated goodputs, if some of the lab's are only bounds."""
    columns = {name: group.trials["line_rate_goodput"] for name, group in groups.items()}
    bounded = any(group.goodput_is_bounded for group in groups.values())
    if not bounded or any(column.isna().any() for column in columns.values()):
        return ""
    means = {name: round(column.mean(), 2) for name, column in columns.items()}
    figures = _ranked(means, lambda name: PerTrial.goodput.show(means[name]))
    return f"simulated at line rate, {subject} was {figures}"


def _ghosts_in_a_trial(groups: Groups) -> str:
    ghosts_s = {name: it.ghost_s / it.trials["trial"].nunique() for name, it in groups.items()}

    def show(name: str) -> str:
        is_bound = groups[name].is_cut_short(PerFault.ghost_up_s)
        return "at least " * is_bound + link_seconds(ghosts_s[name])

    shortest_first = {name: -seconds for name, seconds in ghosts_s.items()}
    return f"in link-seconds a trial, ghosts lasted {_ranked(shortest_first, show)}"


def _false_alarms(groups: Groups, most: int) -> str:
    counts = [
        f"{name} ({group.false_alarms})" for name, group in groups.items() if group.false_alarms
    ]
    return f"false alarms came from {some_of(counts, most=most)}" if counts else ""


def _held_down(groups: Groups, named: str) -> str:
    """Every detector needs a moment to see a repair, so only `named` and the slowest are given."""
    slowest = max(groups, key=lambda name: groups[name].held_down_s)
    held = {
        name: link_seconds(groups[name].held_down_s)
        for name in filter(None, (named, slowest))
        if not is_about(groups[name].held_down_s, groups[name].ghost_s)
    }
    verbs = ("{} held healthy links down for {} link-seconds", "{} for {}")
    return ", and ".join(v.format(*it) for v, it in zip(verbs, held.items(), strict=False))


def _wrong_sums(trials: pd.DataFrame) -> str:
    wrong = trials["wrong_steps"].sum()
    return f"the sum was wrong in {counted(wrong, 'step')}" if wrong else ""


def _survival(trials: pd.DataFrame, job: str) -> str:
    jobs = trials[trials["outcome"] != "no-job"]
    if jobs.empty:
        return ""
    died = jobs["outcome"] == "died"
    stalled = is_censored(jobs, "outcome") & ~died
    restarted = jobs["outcome"] == "restarted"
    died_at_line_rate = (jobs["line_rate_outcome"] == "died").fillna(False) & ~died
    if not (died | stalled | restarted | died_at_line_rate).any():
        return f"{job} survived every trial"
    clauses = []
    if died.any():
        clauses.append(f"died {_count_by_contender(died, jobs)}")
        unharmed = (
            (~died & ~stalled & ~died_at_line_rate).groupby(jobs["contender"], sort=False).all()
        )
        if unharmed.any():
            clauses[0] += f", never under {contenders.listed(list(unharmed.index[unharmed]), 'or')}"
    if died_at_line_rate.any():
        clauses.append(f"died only at line rate {_count_by_contender(died_at_line_rate, jobs)}")
    if restarted.any():
        clauses.append(f"had to restart {_count_by_contender(restarted, jobs)}")
    if stalled.any():
        clauses.append(f"was still stalled at the end {_count_by_contender(stalled, jobs)}")
    return f"{job} " + ", and ".join(clauses)


def _best_strategy(tables: Tables) -> str:
    if len(ranked := ranking(tables)) < 2:
        return ""
    best, worst = (f"{ranked.iloc[n]:.2f} under {ranked.index[n]}" for n in (0, -1))
    return f"relative goodput ranged from {best} to {worst}"


def _count_by_contender(happened: "pd.Series[bool]", jobs: pd.DataFrame) -> str:
    by_contender = happened.groupby(jobs["contender"], sort=False)
    names: dict[tuple[int, int], list[str]] = {}
    for name, trials in by_contender:
        if trials.any():
            names.setdefault((trials.sum(), len(trials)), []).append(str(name))
    return ", ".join(
        f"{in_trials(*tally)} under {contenders.listed(names[tally])}"
        for tally in sorted(names, key=lambda tally: -tally[0] / tally[1])
    )
