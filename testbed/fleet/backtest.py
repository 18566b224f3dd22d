"""Checks the model against a live campaign: its timeline is given each trial's faults.

The job's settings come from the campaign, and the cost of a stall from the other seeds' trials. Of
the trial itself it is told only the baseline step, and which links the job was using.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import TypeAdapter, ValidationError

from testbed.fleet.measured import OUTAGES, Measurements
from testbed.fleet.remedies import Blow, Checkpointing
from testbed.fleet.timeline import Slowing, play
from testbed.spec.training import Train
from testbed.spec.units import TIME, S
from testbed.spec.workload import Shared, Workload

_USUAL_HOSTS = 4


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
    for _, cell in tables.trials.dropna(subset="goodput").groupby(keys, sort=False):
        rows: list[dict[Any, Any]] = cell.to_dict("records")
        faults = tables.faults[tables.faults["trial"].isin(cell["trial"])].query(
            "carried_bytes > 0"
        )
        if len(rows) > 1 and (workload := _workload(measured, rows[0])):
            span_s = float(TIME.parse(rows[0].get("duration", measured.campaign["duration"])) / S)
            predicted = [_predict(row, faults, workload, span_s) for row in rows]
            name = " + ".join(str(rows[0][key]) for key in telling)
            found.append(Prediction(name, float(np.mean(predicted)), float(cell["goodput"].mean())))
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


def _predict(trial: dict[Any, Any], faults: pd.DataFrame, job: Workload, span_s: float) -> float:
    own, others = (
        faults[faults["trial"] == trial["trial"]],
        faults[faults["trial"] != trial["trial"]],
    )
    lengths_s = own["duration_s"].fillna(span_s).to_numpy(float)
    blows = [_blow(length_s, trial["response"], others, job) for length_s in lengths_s]
    columns = Blow(*np.array(blows, float).reshape(-1, len(Blow._fields)).T)
    ratio = others["degraded_ratio"].median() if others["degraded_ratio"].notna().any() else 1
    saving = _checkpointing(job, trial["baseline_step_ms"] / 1000)
    slowing = Slowing(max(0, 1 - ratio), short_handed=0)
    return play(own["onset_s"].to_numpy(float), columns, span_s, saving, slowing).goodput


def _blow(length_s: float, response: str, others: pd.DataFrame, job: Workload) -> Blow:
    limit_s, lived = job.stall_limit / S, others[others["outcome"].isin(["unaffected", "absorbed"])]
    if response != "none" and (others["detected"] == "yes").mean() > 0.5 and not lived.empty:
        return Blow(stalled=min(length_s, lived["stall_ms"].mean() / 1000), failed_over=length_s)
    if length_s < limit_s:
        brief = lived[lived["class"] == "self-healing"]
        backoff = brief["stall_ms"].sum() / 1000 / brief["duration_s"].sum() if len(brief) else 1
        return Blow(stalled=backoff * length_s)
    if not isinstance(job, Train):
        return Blow(down=math.inf)
    if job.recovery == "elastic":
        return Blow(regrouping=limit_s)
    restore_s = 8 * job.state_bytes / job.storage
    return Blow(
        down=restore_s + (limit_s if job.recovery == "spare" else length_s + job.start_up / S)
    )


def _checkpointing(job: Workload, step_s: float) -> Checkpointing:
    if not isinstance(job, Train):
        return Checkpointing(step_s, 0, 0)  # its steps count, whatever becomes of it
    if job.checkpoint == "none":
        return Checkpointing(math.inf, 0, 0)
    hosts = len(job.hosts) if isinstance(job.hosts, tuple) else job.hosts or _USUAL_HOSTS
    write_s = 8 * job.state_bytes / hosts / job.storage
    pause_s = write_s * (job.checkpoint == "sync")
    return Checkpointing(job.checkpoint_every * step_s, pause_s, write_s - pause_s)
