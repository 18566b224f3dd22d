"""Works out the answer of a plain run from its standings.

The answer names a contender only with its price, and with any way in which it lost the job.
"""

from collections.abc import Iterator, Sequence

from testbed.analysis.estimates import MIN_TRIALS
from testbed.analysis.gate import Gate
from testbed.analysis.summary import contenders, ranking
from testbed.analysis.summary.answer import Answer
from testbed.analysis.summary.standings import Contest, Standing, gap_by_seed
from testbed.analysis.summary.trust import trust
from testbed.analysis.summary.wording import in_trials, link_seconds, sentences
from testbed.analysis.tables import Tables, is_censored
from testbed.columns import PerFault, PerTrial
from testbed.text.wording import counted, join, some_of

_MOST_CHOICES, _MOST_KINDS = 4, 4


def answer(tables: Tables, contests: Sequence[Contest], gate: Gate) -> Answer:
    """Under several conditions, the margin and the cost are those of the hardest one."""
    if not contests:
        no_answer = "There is no answer, since no schedule was finished by every contender."
        return Answer(question=_question(tables), answer=no_answer, trust=trust(tables, gate))
    hardest = hardest_first(contests)[0]
    where = f"these figures are for the hardest case, {hardest.condition}" * (len(contests) > 1)
    margin = list(_margin(hardest))
    return Answer(
        question=_question(tables),
        answer=sentences(choice(hardest)) if len(contests) == 1 else _choices(contests),
        margin=sentences(where, *margin) if margin else "",
        cost=sentences(where, *_costs(hardest)),
        trust=trust(tables, gate, contests),
        tables=(ranked,) if (ranked := ranking.table(contests)).rows else (),
    )


def hardest_first(contests: Sequence[Contest]) -> list[Contest]:
    """The contests in order of how badly the job did under the best contender of each."""
    return sorted(contests, key=lambda it: (it.best[0].peril, -it.best[0].score), reverse=True)


def choice(contest: Contest) -> str:
    """The clause that names the best contender, or calls a tie."""
    (best, merit), tied, last = contest.tie_break, contest.tied, contest.standings[-1]
    if len(contest.entrants) == 1:
        return _alone(contest, last)
    if not contest.is_choice and contest.has_job:
        if last in tied:
            return f"the job did alike under {_names(tied)}{_even_so(last)}"
        return f"the job did best under {_names(tied)}, and worst under {last.name}{_even_so(last)}"
    is_sound = (best[0].trials["status"] == "ok").any()
    verb = "is" if is_sound and not _is_unproven(contest) else "appears to be"
    if len(best) > 1:
        words = f"it {verb} a tie between {_names(best)}"
    else:
        merit = f"tied on goodput and {merit}" if merit and contest.has_job else merit
        words = f"the best {verb} {best[0].name}" + f", which {merit}" * bool(merit)
    return words + _even_so(best[0])


def _is_unproven(contest: Contest) -> bool:
    """Whether the first place rests on a goodput that is only an upper bound."""
    first, *others = contest.standings
    return first.is_overrated and any(other.risk == first.risk for other in others)


def _names(standings: Sequence[Standing]) -> str:
    return contenders.listed([standing.name for standing in standings])


def _even_so(standing: Standing) -> str:
    flaws = [f"it fails {_broken(standing)}"] if standing.broken else []
    flaws += [f"there the job {_fate(standing)}"] * any(standing.fates)
    return f", but {', and '.join(flaws)}" if flaws else ""


def _broken(standing: Standing) -> str:
    first, *others = standing.broken
    more = f" and {counted(len(others), 'other')}" * bool(others)
    return f"the expectation {first.expectation}{more}"


def _alone(contest: Contest, standing: Standing) -> str:
    if not contest.has_job:
        missed = counted(standing.missed, "fault") if standing.missed else "no fault"
        return f"{_ghosts(standing)}, with {missed} missed"
    return f"the job {_fate(standing)}, with a goodput of {_goodput(standing)}"


def _choices(contests: Sequence[Contest]) -> str:
    """The choice under each condition. Conditions with the same choice are given together."""
    conditions: dict[str, list[str]] = {}
    for contest in hardest_first(contests):
        conditions.setdefault(choice(contest), []).append(contest.condition)
    told = [f"with {some_of(shared, 'or')}, {words}" for words, shared in conditions.items()]
    return sentences(
        *told[:_MOST_CHOICES], "the ranking has the rest" * (len(told) > _MOST_CHOICES)
    )


def _question(tables: Tables) -> str:
    trials, short = tables.trials, contenders.short_names(tables)
    kinds = list(tables.faults["kind"].dropna().unique())
    faults = "in this fabric" if tables.faults.empty else "under these faults"
    if 0 < len(kinds) <= _MOST_KINDS:
        faults = f"under {join(kinds)} faults"
    axes = [axis for axis in ("detector", "response") if trials[axis].nunique() > 1]
    swept = contenders.settings(tables)
    axes += [short[key] for key in swept if key.removesuffix("s") not in axes]
    has_job = trials["job"].notna().any()
    if axes:
        aim = "costs the job least" if has_job else "leaves the network least wrong"
        return f"Which {'choice of ' * (len(axes) > 1)}{join(axes)} {aim} {faults}?"
    what = "What does the job lose" if has_job else "How long is the network wrong"
    varied = contenders.varied(tables)
    return f"{what} {faults}" + (f", for each {join(varied)}?" if varied else "?")


def _margin(contest: Contest) -> Iterator[str]:
    first = contest.standings[0]
    if not contest.has_job:
        for other in contest.standings[len(contest.best) :][:1]:
            yield f"the next is {other.name}: {_beliefs(other)}"
        return
    if len(tied := contest.tied) > 1:
        scores = [standing.score for standing in tied]
        spread = max(scores) - min(scores)
        why = "is within the noise" if spread <= contest.noise else "does not hold across seeds"
        yield f"the gap in goodput among the {len(tied)} that tied, {spread:.2f}, {why}"
    if rival := contest.rival:
        if len(first.scores) and len(rival.scores):
            yield _lead(contest, first, rival)
        if rival.broken:
            yield f"{rival.name} fails {_broken(rival)}"
        if any(rival.fates):
            yield f"under {rival.name}, the job {_fate(rival)}"
    if _is_unproven(contest):
        yield "the order is not proven, since the best goodput is only an upper bound"


def _lead(contest: Contest, first: Standing, rival: Standing) -> str:
    gap, (low, high, seeds) = first.score - rival.score, gap_by_seed(first, rival)
    if max(map(abs, (gap, low, high))) < 0.005 and _goodput(first) == _goodput(rival):
        return f"goodput is {_goodput(first)} under both {first.name} and {rival.name}"
    words = (
        f"goodput is {_goodput(first)} under {first.name}, against {_goodput(rival)} under "
        f"{rival.name}: {abs(gap):.2f} {'ahead' if gap > -0.005 else 'behind'}"
    )
    if seeds >= MIN_TRIALS:
        words += f" (95%: {low:z.2f} to {high:z.2f})"
    elif seeds > 1:
        words += f" ({low:z.2f} on one seed, {high:z.2f} on the other)"
    charges = ["slower healthy steps"] * (first.pace != rival.pace)
    charges += ["the rest of a stall"] * (first.is_waiting or rival.is_waiting)
    return words + (f", counting {join(charges)}" if charges else "")


def _goodput(standing: Standing) -> str:
    if not len(standing.scores):
        return "unknown"
    amount = "at most " * standing.is_overrated + PerTrial.goodput.show(standing.goodput)
    return amount + " at line rate" * standing.is_simulated


def _fate(standing: Standing) -> str:
    trials, (died, wrong_sums, stalled) = standing.trials, standing.fates
    only_simulated = died > trials.loc[trials["outcome"] == "died", "trial"].nunique()
    ways = {
        "died" + ", in the lab or at line rate," * only_simulated: died,
        "had a wrong sum": wrong_sums,
        "was still stalled at the end": stalled,
        "had to restart": trials.loc[trials["outcome"] == "restarted", "trial"].nunique(),
    }
    told = [f"{way} {in_trials(n, standing.trial_count)}" for way, n in ways.items() if n]
    return join(told) if told else "survived every trial"


def _costs(contest: Contest) -> Iterator[str]:
    """The price of the best choice. Of conditions, which nobody chooses, that of the worst."""
    standing = contest.standings[0 if contest.is_choice else -1]
    figures, under = standing.figures, f"under {standing.name}, "
    if len(standing.scores):
        share = max(0, 1 - standing.goodput)
        lost = "under 1%" if share < 0.005 else f"{share:.0%}"
        if standing.is_overrated:
            lost = f"at least {share:.0%}"
        where = " at line rate" * standing.is_simulated
        yield f"{under}the job lost {lost} of its time{where}, and {_fate(standing)}"
        yield from _worst_stall(standing)
        if standing.pace < 1:
            yield f"its healthy steps took {1 / standing.pace - 1:.0%} longer than the quickest"
    yield under * (not len(standing.scores)) + _beliefs(standing)
    if (frames := figures.trial_median(PerTrial.detector_fps)) and frames >= 1:
        yield f"the detector sent {frames:,.0f} frames a second on each link"
    if contest.is_choice:
        yield from _lost_scenarios(contest, standing)


def _worst_stall(standing: Standing) -> Iterator[str]:
    faults = standing.figures.faults
    is_bound = is_censored(faults, "stall_ms")
    stalls_ms = faults["stall_ms"].fillna(0)
    if (worst_ms := stalls_ms.max()) > 0:
        words = "at least " * bool(is_bound.any()) + PerFault.stall_ms.show(worst_ms)
        if (simulated_ms := faults.loc[is_bound, "line_rate_stall_ms"].max()) > 1.1 * worst_ms:
            words += f" ({PerFault.stall_ms.show(simulated_ms)} at line rate)"
        yield f"its worst stall was {words}"


def _ghosts(standing: Standing) -> str:
    figures = standing.figures
    if not figures.ghost_s:
        return "no dead link was believed up"
    amount = "at least " * figures.is_cut_short(PerFault.ghost_up_s) + link_seconds(figures.ghost_s)
    return f"dead links were believed up for {amount} link-seconds"


def _beliefs(standing: Standing) -> str:
    """How the network's view was wrong, in all of a contender's trials."""
    figures, parts = standing.figures, [_ghosts(standing)]
    if figures.held_down_s:
        amount = "at least " * figures.is_cut_short(PerFault.ghost_down_s)
        amount += link_seconds(figures.held_down_s)
        parts.append(f"healthy links were held down for {amount} link-seconds")
    alarms = (
        counted(figures.false_alarms, "false alarm") if figures.false_alarms else "no false alarm"
    )
    missed = f" and {counted(standing.missed, 'fault')} missed" * bool(standing.missed)
    return f"in {counted(standing.figure_count, 'trial')}, {join(parts)}, with {alarms}{missed}"


def _lost_scenarios(contest: Contest, standing: Standing) -> Iterator[str]:
    """A mean over scenarios can hide one in which another contender is clearly better."""
    if not len(standing.scores):
        return
    own = standing.scores.groupby("scenario").mean()
    gaps = [
        (gap, str(scenario), other.name)
        for other in (contest.entrants if len(own) > 1 else ())
        for scenario, gap in (other.scores.groupby("scenario").mean() - own).dropna().items()
    ]
    if gaps and (worst := max(gaps))[0] > contest.noise:
        yield f"in {worst[1]}, its goodput was {worst[0]:.2f} behind that under {worst[2]}"
