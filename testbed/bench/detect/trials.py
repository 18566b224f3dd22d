"""A detector's two trials: its time to detect link faults, and its false alarms under stress."""

import math
import os
from dataclasses import dataclass
from random import Random
from typing import Literal

import pandas as pd

from testbed.analysis.network.meters import Meters
from testbed.analysis.record import Record
from testbed.analysis.tables import analyse
from testbed.bench.campaigns import Reruns, Settings, plan_campaign, run_checked
from testbed.bench.detect.candidates import FABRICS, Candidate
from testbed.campaign.plan import Plan
from testbed.columns import PerTrial
from testbed.detect.machine import SCHEDULING_NS
from testbed.spec.units import MS, US, S

MODES = ("silent", "one-way")
Stress = Literal["load", "load and software pauses", "whole-node pauses"]

_QUIET_NS = 2 * S
_STARVED_ABOVE = 0.75  # of the machine's cores
_PAUSE_NS, _PAUSE_EVERY_NS = 100 * MS, S


@dataclass(frozen=True)
class Detection:
    """How quickly one detector found its faults, and at what cost."""

    name: str
    links: int
    faults: int
    missed: int
    false_alarms: int
    agree_ms: dict[str, float]
    """The median, by mode. A fault on which the ends never agreed counts as infinite."""
    worst_ms: float
    cores: float
    """The CPU used while there was no fault."""
    frames_per_s: float
    """The frames on each link while there was no fault."""
    caveat: str | None
    """Why no ratio may be taken from this result, if so."""


@dataclass(frozen=True)
class Soak:
    """One detector's false alarms under stress, with no link fault."""

    name: str
    links: int
    stress: Stress
    seconds: float
    false_alarms: int


def plan_for(
    candidate: Candidate, faults: list[Settings] | None = None, duration_ns: int = S
) -> Plan:
    """No job, response or telemetry, so that nothing else competes with the detector."""
    return plan_campaign(
        topology=FABRICS[candidate.links],
        workload="none",
        faults=faults or "none",
        detectors={**candidate.detector, "name": candidate.name},
        responses="none",
        own_timers=candidate.own_timers,
        duration=f"{duration_ns}ns",
    )


def detection_plan(candidate: Candidate) -> Plan:
    """A time with no fault, then flaps on each link in turn, at no fixed phase to any timer."""
    fault_free, stream = plan_for(candidate), Random(1)
    links = fault_free.fabric.links[:: max(1, candidate.links // 24)]
    length_ns = fault_free.detectors[candidate.name].bound_ns - SCHEDULING_NS + 10 * MS
    gap_ns = max(
        (length_ns + candidate.rejoin_ns) // len(links), min(length_ns, 100 * MS) + 20 * MS
    )
    at_ns, faults = _QUIET_NS, []
    for number, mode in enumerate(mode for mode in MODES for _ in range(candidate.faults)):
        at_ns += round(gap_ns * stream.uniform(1, 1.3) / US) * US
        flap = {"kind": "flap", "link": links[number % len(links)].name, "mode": mode}
        faults.append({**flap, "at": f"{at_ns}ns", "duration": f"{length_ns}ns"})
    return plan_for(candidate, faults, at_ns + length_ns + SCHEDULING_NS)


def soak_plan(candidate: Candidate, stress: Stress, duration_ns: int) -> Plan:
    faults: list[Settings] = []
    if stress != "whole-node pauses":
        always = {"at": "0s", "duration": f"{duration_ns}ns"}
        faults += [{"kind": "cpu", **always}, {"kind": "saturate", **always}]
    if stress != "load":
        nodes = list(plan_for(candidate).fabric.nodes)
        scope = "node" if stress == "whole-node pauses" else "software"
        pause = {"kind": "pause", "scope": scope, "duration": f"{_PAUSE_NS}ns"}
        onsets = enumerate(range(_PAUSE_NS, duration_ns, _PAUSE_EVERY_NS))
        faults += [{**pause, "at": f"{at}ns", "node": nodes[n % len(nodes)]} for n, at in onsets]
    return plan_for(candidate, faults, duration_ns)


def describe(plan: Plan) -> str:
    return f"{plan.trials[0].detector}, {len(plan.fabric.links)} links"


def measure_detection(plan: Plan, reruns: Reruns) -> Detection:
    events, tables = reruns.run(plan, describe(plan))
    (trial,) = tables.trials.to_dict("records")
    # A link that was still down from before gave the detector nothing to find.
    faults = tables.faults.query("detected != 'already-down'")
    agree_ms = faults["agree_ms"].fillna(math.inf)
    quiet = Meters(Record(e for e in events if e.t_ns <= _QUIET_NS)).of_trial()
    cores, frames_per_s = quiet[PerTrial.detector_cpu], quiet[PerTrial.detector_fps]
    starved = cores > _STARVED_ABOVE * len(os.sched_getaffinity(0))
    return Detection(
        trial["detector"],
        len(plan.fabric.links),
        len(faults),
        trial["missed_faults"],
        trial["false_alarms"],
        {mode: float(agree_ms[faults["mode"] == mode].median()) for mode in MODES},
        float(agree_ms.max()),
        cores,
        frames_per_s,
        "short of CPU" if starved else trial["reason"] or _missed_faults(agree_ms),
    )


def soak(plan: Plan, stress: Stress) -> Soak:
    (trial,) = analyse([run_checked(plan, plan.trials[0], describe(plan))]).trials.to_dict(
        "records"
    )
    seconds = plan.campaign.duration / S
    return Soak(trial["detector"], len(plan.fabric.links), stress, seconds, trial["false_alarms"])


def _missed_faults(agree_ms: "pd.Series[float]") -> str | None:
    """Speed counts for nothing in a detector that misses faults."""
    if missed := (agree_ms == math.inf).sum():
        return f"its ends never agreed on {missed} of the faults"
    return None
