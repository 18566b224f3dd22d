"""A campaign's results as a few tables of medians, with missed faults and dead jobs beside them."""

import textwrap
from collections.abc import Iterator

import pandas as pd

from testbed.analysis import audit, congestion, survival
from testbed.analysis.finding import contenders, without_lock_losses
from testbed.analysis.grid import Grid
from testbed.analysis.impact import OUTCOMES
from testbed.analysis.medians import median_time
from testbed.analysis.tables import Tables, is_censored

_HEADER = ["scenario / detector", "faults", "detection", "ghost", "stall", "recovery", "outcome"]
_LEGEND = (
    "Medians. ghost: link-time for which a dead link was believed up. >: cut short, a lower bound."
)
_GREY_HEADER = [*_HEADER[:3], "no path", "stall", "speed", "outcome"]
_GREY_LEGEND = (
    "Medians. no path: some route led nowhere. speed: the job's, after the stall. >: a lower bound."
)


def grids(tables: Tables) -> list[Grid]:
    """Those that the campaign calls for."""
    if tables.trials.empty:
        return []
    ranked, trials = survival.grid(tables), (tables := tables.by_point()).trials
    every = (
        _comparison(tables),
        congestion.grid(tables, _names(trials, trials)),
        _trade_off(tables.once()),
        audit.grid(trials.assign(contender=contenders(trials, trials))),
        ranked,
    )
    return [grid for grid in every if grid and grid.rows]


def warnings(tables: Tables, most: int) -> Iterator[str]:
    """Wrong sums, and up to `most` of the trials that are not to be trusted."""
    trials = tables.trials
    if wrong := trials["wrong_steps"].sum():
        yield f"WRONG SUMS in {wrong} steps: see wrong_steps in trials.csv."
    doubtful = trials[trials["status"] != "ok"].drop_duplicates(["trial", "reason"])
    for trial, status, reason in doubtful[["trial", "status", "reason"]].to_numpy()[:most]:
        yield f"* {trial}: {status}: {reason}"
    if len(doubtful) > most:
        yield f"* and {len(doubtful) - most} more: see status in trials.csv."


def _comparison(tables: Tables) -> Grid:
    trials = tables.trials.assign(contender=_names(tables.trials, tables.trials))
    faults = tables.faults.assign(contender=_names(tables.faults, tables.trials))
    by_cell = dict(list(without_lock_losses(faults).groupby(["scenario", "contender"])))
    # A link that is not dead has no ghost of its own, and what it costs the job is speed.
    grey = (faults["class"] == "degraded").any()
    rows = []
    only_stress = (faults["class"] == "stress").groupby(faults["scenario"]).all()
    for scenario, its_trials in trials.groupby("scenario", sort=False):
        if only_stress.get(scenario) and (its_trials["outcome"] == "no-job").all():
            continue  # it has only false alarms to show
        rows.append([str(scenario)])
        for name, ran in its_trials.groupby("contender", sort=False):
            cell = by_cell.get((scenario, name), faults.iloc[:0])
            if not only_stress.get(scenario):
                cell = cell[cell["class"] != "stress"]
            mark = "" if (ran["status"] == "ok").all() else " *"
            times = [
                median_time(cell, column) for column in ("ghost_up_s", "stall_ms", "recovery_ms")
            ]
            if grey:
                times = [median_time(cell, "path_ghost_s"), times[1], _speed(cell)]
            outcome = _outcome(ran) + mark
            rows.append([str(name), str(len(cell)), _detection(cell), *times, outcome])
    header, legend = (_GREY_HEADER, _GREY_LEGEND) if grey else (_HEADER, _LEGEND)
    return Grid("Comparison", header, rows, legend)


def _names(rows: pd.DataFrame, trials: pd.DataFrame) -> "pd.Series[str]":
    """Each row's contender, with its job where the campaign has more than one."""
    names = contenders(rows, trials)
    return names + ": " + rows["job"] if trials["job"].nunique() > 1 else names


def _trade_off(tables: Tables) -> Grid | None:
    """Where a campaign has stress: what each detector's speed costs in false alarms and frames."""
    faults = without_lock_losses(tables.faults)
    stress = faults["class"] == "stress"
    if not stress.any():
        return None
    trials, real = tables.trials, faults[~stress]
    rows = []
    for name, ran in trials.groupby("detector", sort=False):
        alarms = ran.groupby("scenario", sort=False)["false_alarms"].sum()
        where = ", ".join(f"{count} in {scenario}" for scenario, count in alarms.items() if count)
        costs = f"{ran['detector_fps'].median():.0f}", f"{ran['detector_cpu'].median():.2f}"
        where = textwrap.shorten(where, 50, placeholder=" ...") or "0"
        rows.append([str(name), _detection(real[real["detector"] == name]), *costs, where])
    return Grid("Cost", ["detector", "detection", "frames/s", "cores", "false alarms"], rows)


def _speed(faults: pd.DataFrame) -> str:
    ratios = faults["degraded_ratio"].dropna()
    return "-" if ratios.empty else f"{ratios.median():.0%}"


def _detection(faults: pd.DataFrame) -> str:
    missed = (faults["detected"] == "missed").sum()
    if not missed:
        return median_time(faults, "detect_ms")
    if faults["detect_ms"].isna().all():
        return "missed"
    return f"{median_time(faults, 'detect_ms')}, {missed} missed"


def _outcome(trials: pd.DataFrame) -> str:
    """The worst, and in how many of the trials."""
    outcomes = trials["outcome"].dropna()
    if outcomes.empty:
        return "error"
    worst = str(max(outcomes, key=OUTCOMES.index))
    stalled = is_censored(trials, "outcome") & (trials["outcome"] == worst)
    share = f" {(outcomes == worst).sum()}/{len(outcomes)}" if len(outcomes) > 1 else ""
    named = trials["ending"].dropna()
    ending = "" if (named == "stalled").all() else f" ({named[named != 'stalled'].mode()[0]})"
    return ">" * bool(stalled.any()) + worst + share + ending
