"""The rules that any trial's figures must obey, checked against its raw events.

The property tests apply them to generated journals, and every live test to those that it makes.
"""

import math
import re
from collections import defaultdict

import pandas as pd
import pytest

from testbed import journal
from testbed.analysis.expectations import judge
from testbed.analysis.job.steps import baseline
from testbed.analysis.record import Record
from testbed.analysis.summary.terminal import summary
from testbed.analysis.tables import analyse
from testbed.spec.expect import Expectation

MS = 10**6


def check_books(events):
    record = Record(events)
    if not record.has_figures:
        return
    tables = analyse([events])
    dead_links = sum(fault.start.effect == "dead" for fault in record.injections)
    assert (tables.trials.missed_faults <= dead_links).all()
    for trial in tables.trials.dropna(subset="goodput").itertuples():
        faults = tables.faults[tables.faults.job == trial.job].set_index("fault")
        _check_sums(record, trial, faults)
        _check_deaths(record, trial, faults, tables)
        if not (record.all(journal.Restore) or record.all(journal.Checkpoint)):
            _check_steps(record, trial, faults)
        assert re.search(rf"[ <]{trial.goodput:.2f} ", summary(tables))


def _check_sums(record, trial, faults):
    duration_ms, lost = record.end_ns / MS, faults.lost_ms.dropna()
    booked_ms = lost.sum() + trial.false_alarm_ms + trial.unexplained_ms
    rounding_ms = 1e-6 * duration_ms + 1e-3 * (len(lost) + 2)
    assert booked_ms == pytest.approx((1 - trial.goodput) * duration_ms, abs=rounding_ms)
    assert min([trial.goodput, trial.false_alarm_ms, *lost]) >= 0
    assert lost.sum() + trial.false_alarm_ms <= duration_ms + rounding_ms
    assert (faults.lost_ms[faults.outcome == "unaffected"] == 0).all()
    assert (faults.lost_ms[faults.outcome == "absorbed"] > 0).all()
    assert trial.outcome != "unaffected" or lost.sum() + trial.false_alarm_ms == 0


def _check_deaths(record, trial, faults, tables):
    deaths = [e for e in record.within(journal.Job) if (e.job, e.state) == (trial.job, "died")]
    for death in deaths:
        in_force = any(f.onset_ns < death.t_ns < f.repair_ns for f in record.injections)
        if in_force and not trial.ghost_down_s:
            assert faults.outcome.isin(["died", "restarted"]).any()
    for metric in ("stall_ms", "recovery_ms", "lost_ms") if trial.outcome == "died" else ():
        for stat in ("min", "median"):
            bound = Expectation(metric=metric, stat=stat, below=10**9, job=trial.job)
            assert judge(bound, tables).verdict == "fail"


def _check_steps(record, trial, faults):
    """For a job that never goes back, whose steps can be read straight from its ranks' reports."""
    base, steps = baseline(record, trial.job), _finished_steps(record, trial.job)
    right = sum(ok for start, end, ok in steps if start >= 0)
    assert right - 1e-3 <= trial.goodput * record.end_ns / base.median_ns <= right + 2 + 1e-3

    felt = [
        fault
        for fault in record.injections
        if faults.in_use[fault.start.fault] != "no" and pd.notna(faults.lost_ms[fault.start.fault])
    ]
    slow = [(a, b) for a, b, _ in steps if a >= 0 and b - a > base.median_ns + base.noise_ns]
    met = [(a, b) for a, b in slow if any(f.onset_ns < b and a < f.repair_ns for f in felt)]
    excesses_ms = [(b - a - base.median_ns) / MS for a, b in met]
    assert (
        faults.lost_ms.sum() + trial.false_alarm_ms >= sum(excesses_ms) - 1e-3 * len(faults) - 1e-3
    )
    if met and not trial.ghost_down_s:
        assert faults.stall_ms.max() >= max(excesses_ms) - 1e-3


def _finished_steps(record, job):
    """Each one's start, end, and whether it was right. It ends with its last rank."""
    started = [e.ranks for e in record.all(journal.Job) if e.job == job and e.ranks]
    ranks = started[0] if started else record.trial.jobs[job]["ranks"]
    by_number = defaultdict(list)
    for report in record.within(journal.Step):
        if report.job == job:
            by_number[report.step].append(report)
    whole = [reports for reports in by_number.values() if len(reports) == ranks]
    ends_ns = [-math.inf, *(reports[-1].t_ns for reports in whole)]
    oks = (all(report.ok for report in reports) for reports in whole)
    runs = [run for run in record.within(journal.Steps) if run.job == job]
    return list(zip(ends_ns, ends_ns[1:], oks, strict=False)) + [
        (start_ns, start_ns + length_ns, True)
        for run in runs
        for length_ns in [(run.t_ns - run.start_ns) // run.count]
        for start_ns in range(run.start_ns, run.t_ns, length_ns)
    ]
