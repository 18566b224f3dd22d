"""Detection against false alarms when each node has its own phase, drift and pauses."""

from dataclasses import replace

from testbed.bench.campaigns import Reruns, Settings
from testbed.bench.detect import trials
from testbed.bench.detect.candidates import Candidate
from testbed.bench.suite.demo import Findings
from testbed.spec.units import S

_TOKEN: Settings = {"kind": "token", "interval": "1ms"}
_CONTROL: Settings = {"kind": "heartbeat", "runtime": "kernel", "interval": "1ms"}
# Each kind at its quickest, and then just patient enough for the longest pause.
_DETECTORS: dict[str, Settings] = {
    "token": _TOKEN,
    "token, no hurry": _TOKEN | {"hurry": False},
    "token, no hurry, 12 misses": _TOKEN | {"hurry": False, "misses": 12},
    "control 1ms x3": _CONTROL,
    "control 1ms x12": _CONTROL | {"multiplier": 12},
    "bird-bfd 1ms x3": {"kind": "bird-bfd", "interval": "1ms"},
    "bird-bfd 1ms x12": {"kind": "bird-bfd", "interval": "1ms", "multiplier": 12},
}
_LINKS, _FAULTS, _SOAK_NS = 6, 20, 15 * S


def fair_clock(small: bool) -> Findings:
    for name, detector in list(_DETECTORS.items())[: 1 if small else None]:
        unpaused = Candidate(
            name, _LINKS, detector, 1 if small else _FAULTS, own_timers={"pause": "0s"}
        )
        found = trials.measure_detection(trials.detection_plan(unpaused), Reruns())
        paused = replace(unpaused, own_timers={"pause": "10ms", "every": "1s"})
        among_pauses = trials.measure_detection(trials.detection_plan(paused), Reruns())
        plan = trials.plan_for(paused, duration_ns=S if small else _SOAK_NS)
        false_alarms = trials.soak(plan, "whole-node pauses").false_alarms
        yield (
            f"{name}: agree_ms {found.agree_ms['silent']:.2f} silent and "
            f"{found.agree_ms['one-way']:.2f} one-way, with {found.false_alarms} false alarms; "
            f"{false_alarms} false alarms in {len(plan.trials[0].schedule)} pauses, and among "
            f"them agree_ms {among_pauses.agree_ms['silent']:.2f} silent"
            + f" ({found.caveat})"
            * bool(found.caveat)
        )
