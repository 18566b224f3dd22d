"""A campaign's tables, `faults` and `trials`. docs/reference/columns.md defines every column."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import pandas as pd

from testbed import journal
from testbed.analysis import audit, clocks
from testbed.analysis.detection import Detection
from testbed.analysis.impact import Impact
from testbed.analysis.meters import Meters
from testbed.analysis.paths import Paths
from testbed.analysis.queues import Queues
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.row import Row
from testbed.analysis.scoring.trial import TrialScore, score_trial
from testbed.analysis.validity import doubts


def _columns(names: str, dtype: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), dtype)


_WHICH = _columns("trial scenario detector response", "object") | {"seed": "Int64", "job": "object"}
FAULT_COLUMNS = (
    _WHICH
    | _columns("fault", "Int64")
    | _columns("kind mode target", "object")
    | _columns("onset_s duration_s", "float64")
    | {"class": "object", "late_ms": "float64"}
    | _columns("overlaps carried_bytes", "Int64")
    | _columns("detected", "object")
    | _columns("detect_ms agree_ms converge_ms reroute_ms", "float64")
    | _columns("ghost_up_s ghost_down_s split_s path_ghost_s", "float64")
    | _columns("miswired", "object")
    | _columns("stall_ms recovery_ms degraded_ratio failback_ms outage_ms", "float64")
    | _columns("queue_drops ecn_marks", "Int64")
    | _columns("outcome censored", "object")
    | _columns("notice_ms regroup_ms restore_ms redo_ms", "float64")
    | _columns("lost_steps", "Int64")
    | {"lost_ms": "float64", "in_use": "object"}
)
TRIAL_COLUMNS = (
    _WHICH
    | _columns("status reason outcome", "object")
    | _columns("steps wrong_steps", "Int64")
    | _columns("baseline_step_ms ideal_step_ms busbw_mbit goodput", "float64")
    | _columns("false_alarms degraded_verdicts missed_faults", "Int64")
    | _columns("ghost_up_s ghost_down_s split_s partitioned_s path_ghost_s", "float64")
    | _columns("detector_cpu detector_fps detector_share", "float64")
    | _columns("queue_drops ecn_marks", "Int64")
    | dict.fromkeys(audit.COLUMNS, "Int64")
    | _columns("censored machine ending", "object")
    | _columns("restarts checkpoints", "Int64")
    | _columns("checkpoint_ms", "float64")
    | _columns("culprit diagnosis", "object")
    | _columns("right_culprit false_accusations", "Int64")
    | _columns("diagnose_ms clock_error_us clock_worst_us", "float64")
    | _columns("false_alarm_ms unexplained_ms", "float64")
)


@dataclass
class Rows:
    """The rows of the trials analysed so far."""

    faults: list[dict[str, Any]] = field(default_factory=list)
    trials: list[dict[str, Any]] = field(default_factory=list)
    swept: dict[str, None] = field(default_factory=dict)
    cards: list[TrialScore] = field(default_factory=list)

    def add(self, record: Record) -> None:
        trial = record.trial
        self.swept |= dict.fromkeys(trial.sweep)
        keys = ("trial", "scenario", "detector", "response", "seed", "machine")
        common: dict[str, Any] = trial.sweep | {key: getattr(trial, key) for key in keys}
        whiches = [common | {"job": job} for job in trial.jobs or [None]]
        failed = {"status": "error", "reason": record.error} if record.error else {}
        if not record.has_figures:
            self.trials += [which | failed for which in whiches]
            return
        detection, meters, paths = Detection(record), Meters(record), Paths(record)
        queues, card = Queues(record), score_trial(record)
        self.cards.append(card)
        health = card.row() | clocks.of_trial(record)
        for which in whiches:
            job = which["job"]
            impact = Impact(record, job, meters, detection.held_down()) if job else None
            faults = [
                _describe(fault, record)
                | detection.of_fault(fault)
                | paths.of_fault(fault)
                | meters.of_fault(fault)
                | queues.of_fault(fault)
                | (impact.of_fault(fault) if impact else Row({"outcome": "no-job"}))
                for fault in record.injections
            ]
            self.faults += [which | _cells(row) for row in faults]
            row = _judge(record, meters, impact, faults) | detection.of_trial() | meters.of_trial()
            row |= paths.of_trial() | queues.of_trial()
            row |= audit.of_trial(record) | health
            row |= impact.of_trial() if impact else Row({"outcome": "no-job"})
            self.trials.append(which | _cells(row) | failed)

    def extend(self, other: "Rows") -> None:
        self.faults += other.faults
        self.trials += other.trials
        self.swept |= other.swept
        self.cards += other.cards

    def tables(self) -> "Tables":
        swept = dict.fromkeys(self.swept, "object")
        faults = _frame(self.faults, FAULT_COLUMNS | swept)
        return Tables(faults, _frame(self.trials, TRIAL_COLUMNS | swept))


@dataclass(frozen=True)
class Tables:
    faults: pd.DataFrame
    """A row for each fault, job and trial."""
    trials: pd.DataFrame
    """A row for each job and trial."""
    outdated: frozenset[str] = frozenset()
    """The columns that hold figures of an earlier definition, with no journal to redo them from."""

    @property
    def swept(self) -> list[str]:
        """The columns that a sweep has added."""
        return [str(name) for name in self.trials.columns if name not in TRIAL_COLUMNS]

    def by_point(self) -> "Tables":
        """Each point of a sweep as a scenario of its own."""
        several = self.trials["scenario"].nunique() > 1

        def renamed(rows: pd.DataFrame) -> pd.DataFrame:
            parts = [[f"{key}={value}" for value in rows[key]] for key in self.swept]
            names = map(", ".join, zip(*[rows["scenario"]] * several, *parts, strict=True))
            return rows.assign(scenario=pd.Series(names, rows.index, object)) if parts else rows

        return replace(self, faults=renamed(self.faults), trials=renamed(self.trials))

    def once(self) -> "Tables":
        """Without the rows of further jobs, which repeat every figure that is the fabric's."""
        faults = self.faults.drop_duplicates(["trial", "fault"])
        return replace(self, faults=faults, trials=self.trials.drop_duplicates("trial"))


def analyse(journals: Iterable[Iterable[journal.Event]]) -> Tables:
    rows = Rows()
    for events in journals:
        rows.add(Record(events))
    return rows.tables()


def contenders(rows: pd.DataFrame, trials: pd.DataFrame) -> "pd.Series[str]":
    """Each row's detector, with its response where the campaign has more than one."""
    if trials["response"].nunique() > 1:
        return rows["detector"] + " + " + rows["response"]
    return rows["detector"]


def is_censored(rows: pd.DataFrame, column: str) -> "pd.Series[bool]":
    return pd.Series([column in str(names).split() for names in rows["censored"]], rows.index, bool)


def _describe(fault: InjectedFault, record: Record) -> Row:
    start = fault.start
    row = Row({"fault": start.fault, "kind": start.kind, "mode": start.mode})
    row.values |= {"target": start.target, "class": start.fault_class}
    row.seconds("onset_s", start.t_ns)
    row.milliseconds("late_ms", start.late_ns)
    reports = (
        f"{report.port} hears {report.hears}"
        for report in record.within(journal.Miswired)
        if report.link in start.links and start.t_ns <= report.t_ns <= fault.repair_ns
    )
    row.set("miswired", "; ".join(sorted(set(reports))) or None)
    if start.fault_class != "hard":
        lasted_ns = min(fault.repair_ns, record.end_ns) - start.t_ns
        row.seconds("duration_s", lasted_ns, censored=fault.repair_ns == math.inf)
    return row


def _judge(record: Record, meters: Meters, impact: Impact | None, faults: list[Row]) -> Row:
    reason = "; ".join(doubts(record, meters, impact))
    missed = (
        fault.start.effect == "dead" and row.values["detected"] == "missed"
        for fault, row in zip(record.injections, faults, strict=True)
    )
    status = "inconclusive" if reason else "ok"
    return Row({"status": status, "reason": reason or None, "missed_faults": sum(missed)})


def _cells(row: Row) -> dict[str, Any]:
    return row.values | {"censored": " ".join(row.censored) or None}


def _frame(rows: list[dict[str, Any]], columns: dict[str, str]) -> pd.DataFrame:
    """In the order of the trials' numbers, whichever ran first."""
    rows = sorted(rows, key=lambda row: "".join(takewhile(str.isdigit, row["trial"])))
    return pd.DataFrame(
        {name: pd.Series([row.get(name) for row in rows], dtype=t) for name, t in columns.items()}
    )
