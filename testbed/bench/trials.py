"""The two kinds of trial that an entrant meets: a race on faults, and a soak with none."""

import json
import math
import os
from dataclasses import dataclass
from random import Random
from typing import Literal

import pandas as pd

from testbed import journal
from testbed.analysis.network.meters import Meters
from testbed.analysis.record import Record
from testbed.analysis.tables import analyse
from testbed.bench.contenders import FABRICS, Contender, Written
from testbed.bench.reruns import Reruns
from testbed.campaign.plan import Plan, make_plan
from testbed.campaign.trial import run_trial
from testbed.columns import PerTrial
from testbed.detect.configure import SCHEDULING_NS
from testbed.errors import MachineError
from testbed.spec.load import load_campaign
from testbed.spec.units import MS, US, S

MODES = ("silent", "one-way")
Stress = Literal["load", "load and software pauses", "whole-node pauses"]

_QUIET_NS = 2 * S
_FULL = 0.75  # of the machine's cores
_PAUSE_NS, _PAUSE_EVERY_NS = 100 * MS, S


@dataclass(frozen=True)
class Standing:
    name: str
    links: int
    faults: int
    missed: int
    false_alarms: int
    agree_ms: dict[str, float]
    """The median, by mode. A fault on which the ends never agreed counts as infinite."""
    worst_ms: float
    cores: float
    """With no fault, as is `frames_per_s` on each link."""
    frames_per_s: float
    doubt: str | None
    """Why it gives no ratio."""


@dataclass(frozen=True)
class Soak:
    name: str
    links: int
    stress: Stress
    seconds: float
    false_alarms: int


def plan_for(entrant: Contender, faults: list[Written] | None = None, duration_ns: int = S) -> Plan:
    """No job, response or telemetry, so that nothing else competes with the detector."""
    campaign = {
        "topology": FABRICS[entrant.links],
        "workload": "none",
        "faults": faults or "none",
        "detectors": {**entrant.detector, "name": entrant.name},
        "responses": "none",
        "telemetry": "none",
        "duration": f"{duration_ns}ns",
    }
    return make_plan(load_campaign(json.dumps(campaign)))


def race_plan(entrant: Contender) -> Plan:
    """A quiet spell, then flaps that take the links in turn, at no fixed phase to any timer."""
    bare, stream = plan_for(entrant), Random(1)
    links = bare.fabric.links[:: max(1, entrant.links // 24)]
    length_ns = bare.detectors[entrant.name].bound_ns - SCHEDULING_NS + 10 * MS
    gap_ns = max((length_ns + entrant.rejoin_ns) // len(links), min(length_ns, 100 * MS) + 20 * MS)
    at_ns, faults = _QUIET_NS, []
    for number, mode in enumerate(mode for mode in MODES for _ in range(entrant.faults)):
        at_ns += round(gap_ns * stream.uniform(1, 1.3) / US) * US
        flap = {"kind": "flap", "link": links[number % len(links)].name, "mode": mode}
        faults.append({**flap, "at": f"{at_ns}ns", "duration": f"{length_ns}ns"})
    return plan_for(entrant, faults, at_ns + length_ns + SCHEDULING_NS)


def soak_plan(entrant: Contender, stress: Stress, duration_ns: int) -> Plan:
    faults: list[Written] = []
    if stress != "whole-node pauses":
        always = {"at": "0s", "duration": f"{duration_ns}ns"}
        faults += [{"kind": "cpu", **always}, {"kind": "saturate", **always}]
    if stress != "load":
        nodes = list(plan_for(entrant).fabric.nodes)
        scope = "node" if stress == "whole-node pauses" else "software"
        pause = {"kind": "pause", "scope": scope, "duration": f"{_PAUSE_NS}ns"}
        onsets = enumerate(range(_PAUSE_NS, duration_ns, _PAUSE_EVERY_NS))
        faults += [{**pause, "at": f"{at}ns", "node": nodes[n % len(nodes)]} for n, at in onsets]
    return plan_for(entrant, faults, duration_ns)


def race(plan: Plan, reruns: Reruns) -> Standing:
    name = f"{plan.trials[0].detector}, {len(plan.fabric.links)} links"
    events, tables = reruns.run(plan, name)
    (trial,) = tables.trials.to_dict("records")
    # A link that was still down from before gave the detector nothing to find.
    faults = tables.faults.query("detected != 'already-down'")
    agree_ms = faults["agree_ms"].fillna(math.inf)
    quiet = Meters(Record(e for e in events if e.t_ns <= _QUIET_NS)).of_trial()
    cores, frames_per_s = quiet[PerTrial.detector_cpu], quiet[PerTrial.detector_fps]
    starved = cores > _FULL * len(os.sched_getaffinity(0))
    return Standing(
        trial["detector"],
        len(plan.fabric.links),
        len(faults),
        trial["missed_faults"],
        trial["false_alarms"],
        {mode: float(agree_ms[faults["mode"] == mode].median()) for mode in MODES},
        float(agree_ms.max()),
        cores,
        frames_per_s,
        "short of CPU" if starved else trial["reason"] or _unsound(agree_ms),
    )


def soak(plan: Plan, stress: Stress) -> Soak:
    (trial,) = analyse([_run(plan)]).trials.to_dict("records")
    seconds = plan.campaign.duration / S
    return Soak(trial["detector"], len(plan.fabric.links), stress, seconds, trial["false_alarms"])


def _unsound(agree_ms: "pd.Series[float]") -> str | None:
    """Speed counts for nothing in a detector that misses faults."""
    if missed := (agree_ms == math.inf).sum():
        return f"its ends never agreed on {missed} of the faults"
    return None


def _run(plan: Plan) -> list[journal.Event]:
    events = run_trial(plan, plan.trials[0]).events
    if error := Record(events).error:
        raise MachineError(f"{plan.trials[0].detector}: {error}")
    return events
