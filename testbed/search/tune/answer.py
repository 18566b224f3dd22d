"""A tune's findings in words, for a change review."""

from collections.abc import Iterator

from testbed.analysis.summary.answer import Answer
from testbed.search import wording
from testbed.search.stand_in import replaced_daemons
from testbed.search.trials import patience_ns
from testbed.search.tune import paste
from testbed.search.tune.live import LiveCheck
from testbed.search.tune.margins import Bounce, Limit, Margin, Stretch
from testbed.search.tune.ranking import Ranking, gap
from testbed.search.tune.result import MOST_ROWS, Findings
from testbed.search.tune.score import Tried
from testbed.search.wording import sentences
from testbed.spec.units import S
from testbed.text.durations import format_duration, format_seconds
from testbed.text.tables import TextTable
from testbed.text.wording import counted, join

_MOST_NAMED = 3
_SHRUNK = 0.9
"""A margin below this share of the campaign's own has shrunk by more than onsets differ."""


def answer(found: Findings) -> Answer:
    ranking, finalists = found.ranking(), found.finalists()
    keys = dict.fromkeys(key for it in found.candidates for key in it.contender.setting.values)
    question = f"What is the best choice of {join(keys)}?"
    tables = tuple(_tables(found, ranking))
    if not ranking:
        trust = _trust(found, found.candidates[0])
        return Answer(question=question, answer=_nothing(found), trust=trust, tables=tables)
    winner = finalists[0]
    unmeasured = f"What more it would survive could not be simulated ({found.why_no_margin})."
    return Answer(
        question=question,
        answer=sentences(*_recommendation(found, winner), *_warnings(found)),
        margin=sentences(
            _lead(found, ranking, finalists[1:]),
            _margin(found.margin, found.written_margin) if found.margin else unmeasured,
        ),
        cost=sentences(*_cost(found, ranking, winner)),
        trust=_trust(found, winner),
        tables=tables,
        snippets=tuple(paste.marked(winner.contender.setting, found.campaign)),
    )


def _nothing(found: Findings) -> str:
    nearest = next(it for it in found.in_order() if it in found.candidates)
    count = counted(len(found.candidates), "setting")
    opening = "Nothing holds" if found.verdict() == "fail" else "Nothing can be shown to hold"
    return (
        f"{opening}, so none of the {count} is recommended. The nearest is {nearest.score.name}: "
        f"{found.rejection(nearest, None)[1]}."
    )


def _recommendation(found: Findings, winner: Tried) -> Iterator[str]:
    score, seeds = winner.score, found.shared_seeds
    yield f"{'Keep' if winner is found.current else 'Use'} {score.name}."
    yield (
        f"It {_record(winner, seeds)}"
        + ", and held every expectation" * bool(score.judgements)
        + "."
    )
    if score.lost:
        yield "No setting that holds loses fewer, so these keys alone do not save the job."
    if (current := found.current) and current is not winner:
        yield f"The campaign as written {_record(current, seeds)}."


def _warnings(found: Findings) -> Iterator[str]:
    """What the advice puts at risk, which the campaign's own faults do not show."""
    if not (ours := found.margin):
        return
    if (theirs := found.written_margin) and found.current:
        pairs = {"the longest NIC flap that the job survives": (theirs.nic_flap, ours.nic_flap)}
        if not found.current.score.lost:  # else its stretch is of only the trials that it survived
            for noun, old, new in (
                ("flaps", theirs.flaps, ours.flaps),
                ("pauses", theirs.pauses, ours.pauses),
            ):
                what = f"the time by which the campaign's {noun} could grow"
                pairs[what] = (old.extra if old else None, new.extra if new else None)
        pairs["the longest pause without a false alarm"] = (theirs.quiet_pause, ours.quiet_pause)
        falls = [
            f"{what} falls from {'over ' * was.is_open}{_limit(was)} to {_limit(now)}"
            for what, (was, now) in pairs.items()
            if was and now and not now.is_open and now.survives_ns < _SHRUNK * was.survives_ns
        ]
        if falls:
            yield f"Warning: this gives up margin, since {join(falls)}."
    if ours.nic_bounce:
        yield f"Warning: on a NIC's link, {_bounce(ours.nic_bounce)} can kill the job."


def _bounce(bounce: Bounce) -> str:
    flaps = f"{counted(bounce.count, 'flap')} of {format_duration(bounce.length_ns)}"
    return flaps + f" (one every {format_duration(bounce.every_ns)})" * (bounce.count > 1)


def _lead(found: Findings, ranking: Ranking, others: list[Tried]) -> str | None:
    """How the winner stands to the next best."""
    if ranking.equals:
        names = [it.name for it in ranking.equals]
        is_short = len(names) <= _MOST_NAMED and ", " not in "".join(names)
        who = join(names) if is_short else counted(len(names), "other setting")
        why = join(dict.fromkeys(ranking.equals.values()), "or")
        return f"Its goodput is within noise of {who}, and it is taken because it {why}."
    if others:
        return f"The runner-up is {others[0].score.name}: {found.rejection(others[0], ranking)[1]}."
    return None


def _record(tried: Tried, seeds: tuple[int, ...]) -> str:
    score = tried.score
    if not score.jobs:
        return "ran with no job"
    lost = (
        f"lost {score.lost} of {score.jobs} jobs" if score.lost else f"kept all {score.jobs} jobs"
    )
    return f"{lost}, at a goodput of {_goodput(tried, seeds)}"


def _goodput(tried: Tried, seeds: tuple[int, ...]) -> str:
    if (goodput := tried.goodput_on(seeds)) is None:
        return "-"
    bound = "<" * any(it.flatters for it in tried.outcomes)
    return f"{bound}{goodput:.{5 if 0.99 < goodput < 0.999995 else 3}f}"


def _margin(margin: Margin, written: Margin | None) -> str:
    flap, was = margin.nic_flap, _as_written(written.nic_flap if written else None)
    nic = None
    if flap and flap.is_open:
        nic = f"The job survived the longest flap of a NIC's link that was tried, {_limit(flap)}"
    elif flap:
        nic = f"The job survives a lone flap of a NIC's link of up to about {_limit(flap)}"
    quiet = margin.quiet_pause
    pause = f"A switch's software can pause for about {_limit(quiet)} without a false alarm"
    return sentences(
        _stretch(margin.flaps, "flap"),
        _stretch(margin.pauses, "pause"),
        nic and f"{nic}{was}.",
        pause
        + ", which is the longest tried" * quiet.is_open
        + f"{_as_written(written.quiet_pause if written else None)}.",
    )


def _as_written(limit: Limit | None) -> str:
    return f" (as written, {'over ' * limit.is_open}{_limit(limit)})" if limit else ""


def _stretch(stretch: Stretch | None, noun: str) -> str | None:
    if not stretch:
        return None
    longest = format_duration(stretch.longest_ns)
    which = f"Each {noun} in the campaign (the longest is {longest})"
    if stretch.extra.is_open:
        return f"{which} was made {_limit(stretch.extra)} longer, and still killed no job."
    return f"{which} could last {_limit(stretch.extra)} longer before a job is lost."


def _limit(limit: Limit) -> str:
    """Rounded down to the digits that are shown, so that it is a length that was survived."""
    unit = 10 ** max(0, len(str(limit.survives_ns)) - 3)
    return format_duration(limit.survives_ns // unit * unit)


def _cost(found: Findings, ranking: Ranking, winner: Tried) -> Iterator[str]:
    score, plan = winner.score, winner.contender.plan
    if (behind := gap(ranking.best, score, found.noise).mean) >= 0.0005:
        yield f"{ranking.best.name} measured {behind:.3f} more goodput, which is within noise."
    for rival in found.in_order():
        if (ahead := gap(rival.score, score, found.noise)).is_real and rival in found.candidates:
            why = found.rejection(rival, ranking)[1]
            yield f"{rival.score.name} has {ahead.mean:.3g} more goodput, but is ruled out: {why}."
            break
    alarms = max(it.score.false_alarms for it in found.candidates)
    if alarms:
        own = (
            f"{score.false_alarms:.3g} false alarms a trial"
            if score.false_alarms
            else "no false alarm"
        )
        others = f", where others raise up to {alarms:.3g} a trial" * (alarms > score.false_alarms)
        yield f"It raises {own}{others}."
    detector = plan.detectors[winner.contender.detector]
    if detector.starts_up:
        yield "Its detector never notices a silent failure."
    elif not detector.daemons or replaced_daemons(plan.campaign):  # else the timers are not known
        bound = format_duration(detector.bound_ns)
        yield f"Both ends learn of a silent failure within {bound}, at worst."
    if score.held_down_s >= 1:
        yield f"Working links are held down for {_held_down(winner)} a trial, summed over links."
    if found.margin and found.margin.nic_bounce:
        yield (
            "The flap policy holds a bouncing link down until the job's retries run out, so apply "
            "it only where traffic has another path."
        )
    if plan.jobs:
        wait = format_duration(patience_ns(plan))
        yield f"A job whose path is gone for good hangs for {wait} before it fails."
    missing = paste.without_lines(winner.contender.setting)
    if limits := [key for key in missing if key.endswith("stall_limit")]:
        yield f"NCCL takes no time as its limit: for lines to paste, vary {limits[0]}.ib_timeout."
    if missing := [key for key in missing if key not in limits]:
        yield f"There is no line to paste for {join(missing)}: see what your equipment offers."


def _held_down(tried: Tried) -> str:
    is_open = any(it.still_held_down for it in tried.outcomes)
    return ">" * is_open + format_seconds(tried.score.held_down_s)


def _trust(found: Findings, tried: Tried) -> str:
    seeds, setting = found.seeds, tried.contender.setting
    searched = f"Searched on {counted(len(seeds.search), 'seed')}"
    if found.finalists() and found.is_confirmed(tried):
        fresh = counted(len(seeds.fresh), "fresh seed")
        searched += f", and confirmed on {fresh}{_at(tried.goodput_on(seeds.fresh))}"
    elif found.finalists():
        searched += ", and the live budget left no time for fresh ones"
    doubts = [it.doubt for each in found.tried.values() for it in each.outcomes if it.doubt]
    total = sum(len(each.outcomes) for each in found.tried.values())
    stand_in = wording.stand_in(setting.campaign)
    return sentences(
        wording.transport(tried.outcomes[0]),
        f"{searched}.",
        f"The lab doubts {len(doubts)} of {total} trials: {doubts[0]}." if doubts else None,
        "The margins are simulated." if found.why_live and found.margin else None,
        stand_in if found.margin or not found.why_live else None,
        *_live(found),
        _unused(tried),
    )


def _at(goodput: float | None) -> str:
    return "" if goodput is None else f", where its goodput was {goodput:.3f}"


def _live(found: Findings) -> Iterator[str]:
    finalists = [it.contender.setting for it in found.finalists()]
    for setting, role in zip(finalists, ("It", "The runner-up"), strict=False):
        if check := found.checks.get(setting):
            yield from _checked(check, role)
        elif role == "It":
            why = found.why_unchecked or "those that were checked before it failed"
            what = "It was not run on a busy CPU" if found.why_live else "It was not confirmed live"
            yield f"{what}, since {why}. False alarms from CPU load are therefore not counted."
            return
    if any(check.busy for check in found.checks.values()):
        advice = ", so compare the quiet pause with your switches' worst" * bool(found.quiet_pauses)
        yield f"That CPU is this machine's{advice}."


def _checked(check: LiveCheck, role: str) -> Iterator[str]:
    said = []
    if check.doubt:
        yield f"{role} ran live, but the lab doubts the trial: {check.doubt.split(': ')[0]}."
    elif check.tried and check.simulated:
        live, twin = check.tried.score, check.simulated.score
        kept = f"lost {live.died} of {live.jobs} jobs" if live.died else "lost no job"
        if (goodput := live.goodput()) is not None and (simulated := twin.goodput()) is not None:
            said.append(f"{kept}, at a goodput of {goodput:.2f} ({simulated:.2f} simulated)")
    if check.busy:
        busy = format_seconds(check.busy.planned.plan.campaign.duration / S)
        alarms = (
            counted(check.busy_alarms, "false alarm") if check.busy_alarms else "no false alarm"
        )
        said.append(f"raised {alarms} in {busy} with every core busy")
    if said:
        yield f"Live, {role.lower()} {', and '.join(said)}."


def _unused(tried: Tried) -> str | None:
    faults = [row for it in tried.outcomes for row in it.faults]
    if not faults:
        return "The campaign has no faults, so this says nothing of what a setting survives."
    if all(row.get("in_use") == "no" for row in faults):
        return (
            "Every fault hit links that the job was not using, so no setting was put to the test."
        )
    return None


def _tables(found: Findings, ranking: Ranking | None) -> Iterator[TextTable]:
    shown, seeds = found.leading(), found.shared_seeds
    rows, reasons = [], []
    for tried in shown:
        score, setting = tried.score, tried.contender.setting
        name = score.name + " (as written)" * (tried is found.current and bool(setting.values))
        if setting is found.reference:
            verdict = "for comparison"
        elif ranking and score is ranking.winner:
            verdict = "recommended"
        else:
            word, reason = found.rejection(tried, ranking)
            verdict = _VERDICTS[word]
            reasons += [f"{score.name}: {reason}."] * (
                word in ("expectation", "live") or bool(score.hung)
            )
        quiet = found.quiet_pauses.get(setting)
        rows.append(
            [
                name,
                f"{score.lost} of {score.jobs}",
                _goodput(tried, seeds),
                f"{score.false_alarms:.3g}",
                ">" * quiet.is_open + _limit(quiet) if quiet else "-",
                _held_down(tried),
                verdict,
            ]
        )
    reasons += [f"{it.name} cannot run: {why}." for it, why in found.refused.items()]
    left_out = len(found.tried) - len(shown) + max(0, len(reasons) - MOST_ROWS)
    legend = sentences(
        f"Goodput is the mean over {len(seeds)} seeds, with each stall counted to its end.",
        "It is measured against the quickest setting's healthy step."
        * any(it.is_slow for it in shown),
        "A < marks an upper bound, where the lab's slow links spared the job a timeout."
        * any(outcome.flatters for it in shown for outcome in it.outcomes),
        "False alarms and the time that working links were held down are means of a trial. A "
        "quiet pause is the longest that a switch's software can stop without a false alarm.",
        *reasons[:MOST_ROWS],
        f"tune.json has the other {left_out}." if left_out else None,
    )
    header = ["setting", "jobs lost", "goodput", "false alarms", "quiet pause", "mean held down"]
    yield TextTable("The settings", [*header, "verdict"], rows, legend)


_VERDICTS = {
    "jobs": "loses jobs",
    "expectation": "does not hold",
    "live": "fails live",
    "caution": "equal",
    "goodput": "less goodput",
}
