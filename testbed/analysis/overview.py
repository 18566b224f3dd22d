"""A campaign's results as a few tables, with what each detector cost beside what it gained."""

import textwrap
from collections.abc import Iterator

import pandas as pd

from testbed.analysis import audit, congestion, survival
from testbed.analysis.headline import without_lock_losses
from testbed.analysis.impact import OUTCOMES
from testbed.analysis.scorecard import Scorecard, Scorecards, goodput_cell
from testbed.analysis.tables import Tables, contenders, is_censored
from testbed.spec.units import MS, S
from testbed.text.durations import format_duration
from testbed.text.tables import TextTable

_MOST_UNEXPLAINED = 0.05  # of the trials' time, before the table says so
_FIRST = ["scenario / detector", "faults", "detection"]
_PRICE = ["held down", "false alarms"]
_HEADER = [*_FIRST, "ghost", *_PRICE, "stall", "recovery", "goodput", "outcome"]
_GREY_HEADER = [*_FIRST, "no path", *_PRICE, "stall", "speed", "goodput", "outcome"]
_LEGEND = (
    "Medians over faults, and the mean goodput. {} held down: link-time, in all, for which healthy "
    "links were believed down. false alarms: in all. A > marks a lower bound."
)
_GHOST = "ghost: link-time for which a dead link was believed up."
_GREY = "no path: some route led nowhere. speed: the job's, while the fault lasted."


def grids(tables: Tables) -> list[TextTable]:
    """Those that the campaign calls for."""
    if tables.trials.empty:
        return []
    ranked, trials = survival.grid(tables), (tables := tables.by_point()).trials
    every = (
        _comparison(tables),
        congestion.grid(tables, _names(trials, trials)),
        _trade_off(tables),
        audit.grid(trials.assign(contender=contenders(trials, trials))),
        ranked,
    )
    return [grid for grid in every if grid and grid.rows]


def warnings(tables: Tables, most: int) -> Iterator[str]:
    """Wrong sums, and up to `most` of the trials that are not to be trusted."""
    trials = tables.trials
    if tables.outdated:
        yield (
            "These tables have no journals, and are of an earlier definition, which charged a "
            "fault for only two steps: stall, recovery, goodput and outcome may read too well."
        )
    if wrong := trials["wrong_steps"].sum():
        yield f"WRONG SUMS in {wrong} steps: see wrong_steps in trials.csv."
    doubtful = trials[trials["status"] != "ok"].drop_duplicates(["trial", "reason"])
    for trial, status, reason in doubtful[["trial", "status", "reason"]].to_numpy()[:most]:
        yield f"* {trial}: {status}: {reason}"
    if len(doubtful) > most:
        yield f"* and {len(doubtful) - most} more: see status in trials.csv."


def _comparison(tables: Tables) -> TextTable:
    trials, scorecards = tables.trials, Scorecards(tables)
    # A link that is not dead has no ghost of its own, and what it costs the job is speed.
    grey, rows = bool((tables.faults["class"] == "degraded").any()), []
    named = trials.assign(contender=_names(trials, trials))
    for scenario, its_trials in named.groupby("scenario", sort=False):
        rows.append([str(scenario)])
        for name, ran in its_trials.groupby("contender", sort=False):
            rows.append([str(name), *_cells(ran, scorecards.of(ran), grey)])
    legend = _LEGEND.format(_GREY if grey else _GHOST)
    return TextTable("Comparison", _GREY_HEADER if grey else _HEADER, rows, legend)


def _cells(ran: pd.DataFrame, card: Scorecard, grey: bool) -> list[str]:
    faults = _counted(card.faults)
    return [
        str(len(faults)),
        _detection(card, faults),
        card.time("path_ghost_s" if grey else "ghost_up_s", faults),
        format_duration(card.held_down_s * S) if card.held_down_s else "0",
        str(card.false_alarms),
        card.time("stall_ms"),
        _speed(card) if grey else card.time("recovery_ms"),
        goodput_cell(card.goodput),
        "; ".join([_outcome(ran), *_beside_the_medians(faults, card)]),
    ]


def _counted(faults: pd.DataFrame) -> pd.DataFrame:
    """Stress counts as a fault only where there is no other."""
    faults = without_lock_losses(faults)
    real = faults[faults["class"] != "stress"]
    return real if len(real) else faults


def _beside_the_medians(faults: pd.DataFrame, card: Scorecard) -> Iterator[str]:
    """What a median would hide, or what was kept out of it."""
    # Where nothing at all was seen, the detection's own cell says so.
    unseen = faults["detected"] == "missed"
    unseen &= not unseen.all()
    counts = {
        "missed": (unseen & (faults["class"] != "degraded")).sum(),
        "degraded unnoticed": (unseen & (faults["class"] == "degraded")).sum(),
        "already down": (faults["detected"] == "already-down").sum(),
        "on unused links": (faults["in_use"] == "no").sum(),
    }
    yield from (f"{count} {what}" for what, count in counts.items() if count)
    median, worst_ms = card.median("stall_ms"), card.faults["stall_ms"].max()
    if median and worst_ms > 2 * median.value.low + card.trials["baseline_step_ms"].max():
        worst = card.faults[card.faults["stall_ms"] == worst_ms]
        at_least = ">" * bool(is_censored(worst, "stall_ms").any())
        yield f"worst stall {at_least}{format_duration(worst_ms * MS)}"
    others = card.faults.drop(faults.index)
    costs_ms = {
        "stress": others.loc[others["class"] == "stress", "lost_ms"].sum(),
        "false alarms": card.trials["false_alarm_ms"].sum(),
    }
    yield from (f"{what} cost {format_duration(ms * MS)}" for what, ms in costs_ms.items() if ms)
    if card.unexplained_share > _MOST_UNEXPLAINED:
        yield f"{format_duration(card.trials['unexplained_ms'].sum() * MS)} unexplained"


def _names(rows: pd.DataFrame, trials: pd.DataFrame) -> "pd.Series[str]":
    """Each row's contender, with its job where the campaign has more than one."""
    names = contenders(rows, trials)
    return names + ": " + rows["job"] if trials["job"].nunique() > 1 else names


def _trade_off(tables: Tables) -> TextTable | None:
    """Where a campaign has stress: what each detector's speed costs in false alarms and frames."""
    if not (without_lock_losses(tables.faults)["class"] == "stress").any():
        return None
    rows, scorecards = [], Scorecards(tables)
    for name, ran in tables.trials.groupby("detector", sort=False):
        card, by_scenario = scorecards.of(ran), ran.groupby("scenario", sort=False)
        alarms = {scenario: scorecards.of(its).false_alarms for scenario, its in by_scenario}
        where = ", ".join(f"{count} in {where!s}" for where, count in alarms.items() if count)
        frames, cores = card.trials[["detector_fps", "detector_cpu"]].median()
        where = textwrap.shorten(where, 50, placeholder=" ...") or "0"
        detection = _detection(card, _counted(card.faults))
        rows.append([str(name), detection, f"{frames:.0f}", f"{cores:.2f}", where])
    return TextTable("Cost", ["detector", "detection", "frames/s", "cores", "false alarms"], rows)


def _speed(card: Scorecard) -> str:
    found = card.median("degraded_ratio")
    return f"{found.value.low:.0%}" if found else "-"


def _detection(card: Scorecard, faults: pd.DataFrame) -> str:
    """A missed fault counts as endless, so the median of mostly missed ones is `missed`."""
    return card.time("detect_ms", faults).replace("never", "missed")


def _outcome(trials: pd.DataFrame) -> str:
    """The worst, and in how many of the trials."""
    outcomes = trials["outcome"].dropna()
    mark = "" if (trials["status"] == "ok").all() else " *"
    if outcomes.empty:
        return ("error" if (trials["status"] == "error").all() else "unknown") + mark
    worst = str(max(outcomes, key=OUTCOMES.index))
    stalled = is_censored(trials, "outcome") & (trials["outcome"] == worst)
    share = f" {(outcomes == worst).sum()}/{len(outcomes)}" if len(outcomes) > 1 else ""
    named = trials["ending"].dropna()
    ending = "" if (named == "stalled").all() else f" ({named[named != 'stalled'].mode()[0]})"
    return ">" * bool(stalled.any()) + worst + share + ending + mark
