"""The summary for a terminal: one table, what to be wary of, and the finding. It fits 100 columns.

A cell is a median over faults. Missed faults and dead jobs stand beside it as counts.
"""

import textwrap
from collections.abc import Iterator, Sequence

import pandas as pd

from testbed.analysis import audit, congestion
from testbed.analysis.expectations import Judgement
from testbed.analysis.finding import contenders, finding, without_lock_losses
from testbed.analysis.impact import OUTCOMES
from testbed.analysis.tables import Tables, is_censored

WIDTH = 100

_HEADER = ["scenario / detector", "faults", "detection", "ghost", "stall", "recovery", "outcome"]
_LEGEND = (
    "Medians. ghost: link-time for which a dead link was believed up. >: cut short, a lower bound."
)
_GREY_HEADER = [*_HEADER[:3], "no path", "stall", "speed", "outcome"]
_GREY_LEGEND = (
    "Medians. no path: some route led nowhere. speed: the job's, after the stall. >: a lower bound."
)
_MOST_NOTES = 8


def summary(tables: Tables, judgements: Sequence[Judgement] = ()) -> str:
    notes = [*_wrong_sums(tables.trials), *_doubts(tables.trials)]
    verdicts = [f"{j.verdict.upper()}: {j.expectation}: {j.detail}" for j in judgements]
    blocks = [
        _table(tables),
        _throughput(tables),
        _trade_off(tables.once()),
        audit.table(tables.trials.assign(contender=contenders(tables.trials, tables.trials))),
        *(list(map(_wrap, lines)) for lines in (notes, verdicts)),
    ]
    return "\n\n".join([*("\n".join(block) for block in blocks if block), _wrap(finding(tables))])


def _table(tables: Tables) -> list[str]:
    if tables.trials.empty:
        return []
    trials = tables.trials.assign(contender=_names(tables.trials, tables.trials))
    faults = tables.faults.assign(contender=_names(tables.faults, tables.trials))
    by_cell = dict(list(without_lock_losses(faults).groupby(["scenario", "contender"])))
    # A link that is not dead has no ghost of its own, and what it costs the job is speed.
    grey = (faults["class"] == "degraded").any()
    rows = [_GREY_HEADER if grey else _HEADER]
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
            times = [_median(cell, column) for column in ("ghost_up_s", "stall_ms", "recovery_ms")]
            if grey:
                times = [_median(cell, "path_ghost_s"), times[1], _speed(cell)]
            outcome = _outcome(ran) + mark
            rows.append([f"  {name}", str(len(cell)), _detection(cell), *times, outcome])
    return [*_lay_out(rows), "", _GREY_LEGEND if grey else _LEGEND] if rows[1:] else []


def _names(rows: pd.DataFrame, trials: pd.DataFrame) -> "pd.Series[str]":
    """Each row's contender, with its job where the campaign has more than one."""
    names = contenders(rows, trials)
    return names + ": " + rows["job"] if trials["job"].nunique() > 1 else names


def _throughput(tables: Tables) -> list[str]:
    rows = congestion.rows(tables, _names(tables.trials, tables.trials))
    return [*_lay_out(rows), "", congestion.LEGEND] if rows else []


def _trade_off(tables: Tables) -> list[str]:
    """Where a campaign has stress: what each detector's speed costs in false alarms and frames."""
    faults = without_lock_losses(tables.faults)
    stress = faults["class"] == "stress"
    if not stress.any():
        return []
    trials, real = tables.trials, faults[~stress]
    rows = [["detector", "detection", "frames/s", "cores", "false alarms"]]
    for name, ran in trials.groupby("detector", sort=False):
        alarms = ran.groupby("scenario", sort=False)["false_alarms"].sum()
        where = ", ".join(f"{count} in {scenario}" for scenario, count in alarms.items() if count)
        costs = f"{ran['detector_fps'].median():.0f}", f"{ran['detector_cpu'].median():.2f}"
        where = textwrap.shorten(where, WIDTH // 2, placeholder=" ...") or "0"
        rows.append([str(name), _detection(real[real["detector"] == name]), *costs, where])
    return list(_lay_out(rows))


def _lay_out(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(len(row[n]) for row in rows if row[1:]) for n in range(len(rows[0]))]
    widths[0] = min(widths[0], WIDTH - sum(width + 2 for width in widths[1:]))
    for name, *cells in rows:
        if not cells:
            yield name
            continue
        if len(name) > widths[0]:  # both ends of a long name tell it from its neighbours
            half = (widths[0] - 1) // 2
            name = name[: widths[0] - 1 - half] + "~" + name[-half:]
        numbers = map(str.rjust, cells[:-1], widths[1:])
        yield "  ".join([name.ljust(widths[0]), *numbers, cells[-1]])


def _median(faults: pd.DataFrame, column: str) -> str:
    values = faults[column].dropna() * (1000 if column.endswith("_s") else 1)
    if values.empty:
        return "-"
    median_ms = values.median()
    lower_bound = (is_censored(faults, column)[values.index] & (values <= median_ms)).any()
    if median_ms >= 999.5:
        return ">" * bool(lower_bound) + f"{median_ms / 1000:.2f} s"
    return ">" * bool(lower_bound) + f"{median_ms:.{1 if median_ms < 9.95 else 0}f} ms"


def _speed(faults: pd.DataFrame) -> str:
    ratios = faults["degraded_ratio"].dropna()
    return "-" if ratios.empty else f"{ratios.median():.0%}"


def _detection(faults: pd.DataFrame) -> str:
    missed = (faults["detected"] == "missed").sum()
    if not missed:
        return _median(faults, "detect_ms")
    if faults["detect_ms"].isna().all():
        return "missed"
    return f"{_median(faults, 'detect_ms')}, {missed} missed"


def _outcome(trials: pd.DataFrame) -> str:
    """The worst, and in how many of the trials."""
    outcomes = trials["outcome"].dropna()
    if outcomes.empty:
        return "error"
    worst = str(max(outcomes, key=OUTCOMES.index))
    stalled = is_censored(trials, "outcome") & (trials["outcome"] == worst)
    share = f" {(outcomes == worst).sum()}/{len(outcomes)}" if len(outcomes) > 1 else ""
    return ">" * bool(stalled.any()) + worst + share


def _wrong_sums(trials: pd.DataFrame) -> Iterator[str]:
    if wrong := trials["wrong_steps"].sum():
        yield f"WRONG SUMS in {wrong} steps: see wrong_steps in trials.csv."


def _doubts(trials: pd.DataFrame) -> Iterator[str]:
    doubtful = trials[trials["status"] != "ok"].drop_duplicates(["trial", "reason"])
    for trial, status, reason in doubtful[["trial", "status", "reason"]].to_numpy()[:_MOST_NOTES]:
        yield f"* {trial}: {status}: {reason}"
    if len(doubtful) > _MOST_NOTES:
        yield f"* and {len(doubtful) - _MOST_NOTES} more: see status in trials.csv."


def _wrap(text: str) -> str:
    return textwrap.fill(text, WIDTH, break_on_hyphens=False)
