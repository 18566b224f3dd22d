"""Checks the fleet model against a campaign, by predicting each trial's goodput from its faults.

The job's settings come from the campaign, and the cost of a stall from the first seed's trial. The
other seeds are predicted. For those, the model is given only the baseline step time and the faults
on links that the job was using.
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
from testbed.fleet.from_campaign import OUTAGES, CampaignMeasurements
from testbed.fleet.inputs import Inputs
from testbed.fleet.remedies import Checkpointing, Impact, Remedy, impact_of
from testbed.fleet.timeline import Slowdown, time_shares
from testbed.spec.responses import RESPONSE_KINDS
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


def backtest(measured: CampaignMeasurements) -> list[Prediction]:
    """The predicted and observed mean goodput of each combination that ran with several seeds.

    A campaign with any fault that is not an outage gives no predictions.
    """
    tables, found = measured.tables, []
    if not tables.faults["class"].isin(OUTAGES).all():
        return []
    keys = ["scenario", *tables.swept, "detector", "response"]
    varying = [key for key in keys if tables.trials[key].nunique() > 1] or ["detector"]
    on_used_links = dict(list(tables.faults.query("carried_bytes > 0").groupby("trial")))
    for _, cell in tables.trials.dropna(subset="goodput").groupby(keys, sort=False):
        first, *rest = cell.to_dict("records")
        if rest and (job := _workload(measured, first)):
            faults = [on_used_links.get(trial, tables.faults.iloc[:0]) for trial in cell["trial"]]
            span_s = float(TIME.parse(first.get("duration", measured.campaign["duration"])) / S)
            model = _TrialModel(job, str(first["response"]), faults[0])
            steps_s = (row["baseline_step_ms"] / 1000 for row in rest)
            predicted = (
                model.goodput(*given, span_s) for given in zip(faults[1:], steps_s, strict=True)
            )
            name = " + ".join(str(first[key]) for key in varying)
            found.append(Prediction(name, fmean(predicted), fmean(row["goodput"] for row in rest)))
    return found


def _workload(measured: CampaignMeasurements, trial: dict[Any, Any]) -> Workload | None:
    """The trial's workload, or None if it has several jobs or cannot be rebuilt from the sweep."""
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


class _TrialModel:
    """The fleet model with one job's settings, calibrated on the faults of one trial."""

    def __init__(self, job: Workload, response: str, calibration: pd.DataFrame) -> None:
        survived = calibration[calibration["outcome"].isin(["unaffected", "absorbed"])]
        kind, pinned = RESPONSE_KINDS[response], any(it.is_pinned for it in job.jobs.values())
        fails_over = (
            (kind.steers_ranks if pinned else kind.moves_routes)
            and not survived.empty
            and (calibration["detected"] == "yes").mean() > 0.5
        )
        brief = survived[survived["class"] == "self-healing"]
        ratios = calibration["degraded_ratio"].dropna()
        self._backoff = 1
        if not (fails_over or brief.empty):
            self._backoff = brief["stall_ms"].sum() / 1000 / brief["duration_s"].sum()
        recovery = job.recovery if isinstance(job, Train) else "restart"
        self._job, self._remedy = job, Remedy("", recovery, failover=fails_over)
        self._inputs: Inputs = replace(
            values.resolve(values.defaults()),
            stall_limit=job.stall_limit_ns / S,
            detect_time=0,
            resume_time=survived["stall_ms"].mean() / 1000 if fails_over else 0,
            degraded_ratio=1 if ratios.empty else min(1, ratios.median()),
            restore_time=math.inf,
            regroup_time=_ROLL_CALL_S,
        )
        if isinstance(job, Train):
            read_s = _ROLL_CALL_S + 8 * job.state_bytes / job.storage
            restore_s = read_s + job.start_up / S
            self._inputs = replace(self._inputs, swap_time=read_s, restore_time=restore_s)

    def goodput(self, faults: pd.DataFrame, step_s: float, span_s: float) -> float:
        impacts = [self._impact(length_s) for length_s in faults["duration_s"].fillna(span_s)]
        columns = Impact(*np.array(impacts, float).reshape(-1, len(Impact._fields)).T)
        # Emulated hosts share the batch and a shorter ring is quicker, so losing one costs nothing.
        slowdown = Slowdown(1 - self._inputs.degraded_ratio, missing_node=0)
        checkpoints = _checkpointing(self._job, step_s)
        return time_shares(
            faults["onset_s"].to_numpy(float), columns, span_s, checkpoints, slowdown
        ).goodput

    def _impact(self, length_s: float) -> Impact:
        """An outage's impact. Unlike in a fleet, the repair in a lab runs while the job hangs."""
        self_heals = length_s < self._inputs.stall_limit
        outage_s = length_s * self._backoff if self_heals else length_s
        if not (self_heals or self._remedy.failover):
            outage_s -= self._inputs.stall_limit
        failure = Failure("", "nic", 0, length_s, self_heals)
        return impact_of(failure, self._remedy, self._inputs, outage_s)


def _checkpointing(job: Workload, step_s: float) -> Checkpointing:
    if not isinstance(job, Train):
        return Checkpointing(step_s, 0, 0)  # every finished step counts, even if the job dies
    if job.checkpoint == "none":
        return Checkpointing(math.inf, 0, 0)
    hosts = len(job.hosts) if isinstance(job.hosts, tuple) else job.hosts or _USUAL_HOSTS
    write_s = 8 * job.state_bytes / hosts / job.storage
    pause_s = write_s * (job.checkpoint == "sync")
    return Checkpointing(job.checkpoint_every * step_s, pause_s, write_s - pause_s)
