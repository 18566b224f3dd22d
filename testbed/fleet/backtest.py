"""Checks the model against a live campaign: its rules and its timeline meet each trial's faults.

The job's settings come from the campaign, and the cost of a stall from the first seed's trial. The
other seeds are predicted. Of those it is told only the baseline step, and which links were in use.
"""

import math
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from testbed.fleet import values
from testbed.fleet.failures import Failure
from testbed.fleet.from_campaign import OUTAGES, Measurements
from testbed.fleet.inputs import Inputs
from testbed.fleet.remedies import Blow, Checkpointing, Remedy, blow
from testbed.fleet.timeline import Slowing, play
from testbed.spec.training import Train
from testbed.spec.units import TIME, S
from testbed.spec.workload import Shared, Workload

_USUAL_HOSTS = 4
_ROLL_CALL_S = 0.4  # the lab's coordinator waits about this long, whenever it regroups


class Prediction(NamedTuple):
    what: str
    predicted: float
    observed: float

    @property
    def error(self) -> float | None:
        return self.predicted / self.observed - 1 if self.observed else None


def backtest(measured: Measurements) -> list[Prediction]:
    """Mean goodput, for each contender that has two seeds or more, and outages for faults."""
    tables, found = measured.tables, []
    if not tables.faults["class"].isin(OUTAGES).all():
        return []
    keys = ["scenario", *tables.swept, "detector", "response"]
    telling = [key for key in keys if tables.trials[key].nunique() > 1] or ["detector"]
    felt = dict(list(tables.faults.query("carried_bytes > 0").groupby("trial")))
    for _, cell in tables.trials.dropna(subset="goodput").groupby(keys, sort=False):
        first, *rest = cell.to_dict("records")
        if rest and (job := _workload(measured, first)):
            faults = [felt.get(trial, tables.faults.iloc[:0]) for trial in cell["trial"]]
            span_s = float(TIME.parse(first.get("duration", measured.campaign["duration"])) / S)
            model = _Model(job, str(first["response"]), faults[0])
            steps_s = (row["baseline_step_ms"] / 1000 for row in rest)
            predicted = (
                model.goodput(*given, span_s) for given in zip(faults[1:], steps_s, strict=True)
            )
            name = " + ".join(str(first[key]) for key in telling)
            found.append(Prediction(name, fmean(predicted), fmean(row["goodput"] for row in rest)))
    return found


def _workload(measured: Measurements, trial: dict[Any, Any]) -> Workload | None:
    swept = {
        k.partition(".")[2]: trial[k] for k in measured.tables.swept if k.startswith("workload")
    }
    try:
        workload: Workload = TypeAdapter(Workload).validate_python(
            measured.campaign["workload"] | swept
        )
    except ValidationError:  # the sweep replaces more than single keys
        return None
    return None if isinstance(workload, Shared) else workload


class _Model:
    def __init__(self, job: Workload, response: str, seen: pd.DataFrame) -> None:
        lived = seen[seen["outcome"].isin(["unaffected", "absorbed"])]
        rescues = (
            response != "none" and not lived.empty and (seen["detected"] == "yes").mean() > 0.5
        )
        brief, ratios = lived[lived["class"] == "self-healing"], seen["degraded_ratio"].dropna()
        self._backoff = 1
        if not (rescues or brief.empty):
            self._backoff = brief["stall_ms"].sum() / 1000 / brief["duration_s"].sum()
        recovery = job.recovery if isinstance(job, Train) else "restart"
        self._job, self._remedy = job, Remedy("", recovery, failover=rescues)
        self._inputs: Inputs = replace(
            values.settle(values.defaults()),
            stall_limit=job.stall_limit / S,
            detect_time=0,
            resume_time=lived["stall_ms"].mean() / 1000 if rescues else 0,
            degraded_ratio=1 if ratios.empty else min(1, ratios.median()),
            restore_time=math.inf,
            regroup_time=_ROLL_CALL_S,
        )
        if isinstance(job, Train):
            read_s = _ROLL_CALL_S + 8 * job.state_bytes / job.storage
            restore_s = read_s + job.start_up / S
            self._inputs = replace(self._inputs, swap_time=read_s, restore_time=restore_s)

    def goodput(self, faults: pd.DataFrame, step_s: float, span_s: float) -> float:
        blows = [self._blow(length_s) for length_s in faults["duration_s"].fillna(span_s)]
        columns = Blow(*np.array(blows, float).reshape(-1, len(Blow._fields)).T)
        # Emulated hosts share the batch, and a shorter ring is quicker, so one less costs no speed.
        slowing = Slowing(1 - self._inputs.degraded_ratio, short_handed=0)
        saving = _checkpointing(self._job, step_s)
        return play(faults["onset_s"].to_numpy(float), columns, span_s, saving, slowing).goodput

    def _blow(self, length_s: float) -> Blow:
        """In the lab, the repair is under way while the job hangs."""
        is_brief = length_s < self._inputs.stall_limit
        outage_s = length_s * self._backoff if is_brief else length_s
        if not (is_brief or self._remedy.failover):
            outage_s -= self._inputs.stall_limit
        failure = Failure("", "nic", 0, length_s, is_brief)
        return blow(failure, self._remedy, self._inputs, outage_s)


def _checkpointing(job: Workload, step_s: float) -> Checkpointing:
    if not isinstance(job, Train):
        return Checkpointing(step_s, 0, 0)  # its steps count, whatever becomes of it
    if job.checkpoint == "none":
        return Checkpointing(math.inf, 0, 0)
    hosts = len(job.hosts) if isinstance(job.hosts, tuple) else job.hosts or _USUAL_HOSTS
    write_s = 8 * job.state_bytes / hosts / job.storage
    pause_s = write_s * (job.checkpoint == "sync")
    return Checkpointing(job.checkpoint_every * step_s, pause_s, write_s - pause_s)
