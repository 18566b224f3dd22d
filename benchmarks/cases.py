"""Each case is the demo campaign with some settings changed, and yields its figures as lines."""

import time
from collections.abc import Callable, Iterator

from testbed.analysis.tables import Tables, analyse
from testbed.campaign.plan import make_plan
from testbed.campaign.trial import run_trial
from testbed.errors import MachineError
from testbed.spec.load import load_campaign

ENGINES = ("ring", "gloo", "mpi")


def _run(**settings: object) -> Tables:
    plan = make_plan(load_campaign("demo", [f"{key}={value}" for key, value in settings.items()]))
    tables = analyse(run_trial(plan, trial).events for trial in plan.trials)
    for reason in tables.trials.query("status == 'error'")["reason"]:
        raise MachineError(reason)
    return tables


def _flaps(mode: str, length_ms: int, every_ms: int, repeat: int) -> dict[str, object]:
    flap = {"kind": "flap", "at": "100ms", "link": "h1:rail0", "mode": mode, "repeat": repeat}
    flap |= {"duration": f"{length_ms}ms", "every": f"{every_ms}ms"}
    return {"faults": flap, "duration": f"{100 + every_ms * repeat}ms"}


def healthy(small: bool) -> Iterator[str]:
    """The healthy step over the wire's ideal, with the token running."""
    for engine in ENGINES[: 1 if small else None]:
        seeds = list(range(1 if small else 9))
        settings = {"faults": "none", "detectors": "token", "duration": "100ms", "seeds": seeds}
        trials = _run(workload=engine, **settings).trials
        ratios = trials["baseline_step_ms"] / trials["ideal_step_ms"]
        target = "no target" if engine == "mpi" else "target 1.10"
        yield f"{engine}: median {ratios.median():.3f}, worst {ratios.max():.3f} ({target})"


def injection(small: bool) -> Iterator[str]:
    """How late faults are injected, under a job and the token."""
    flaps = _flaps("carrier", 20, 70, 3 if small else 200)
    late_ms = _run(detectors="token", **flaps).faults["late_ms"]
    yield f"median {late_ms.median():.3f} ms (target 1 ms), worst {late_ms.max():.3f} ms"


def detection(small: bool) -> Iterator[str]:
    """Silent flaps under a job. Their period shares no factor with any detector's."""
    fast = "{kind: heartbeat, name: heartbeat-10x3, interval: 10ms}"
    flaps = _flaps("silent", 1000, 1371, 2 if small else 30)
    tables = _run(detectors="token" if small else f"[heartbeat, {fast}, token]", **flaps)
    trials = tables.trials.set_index("detector")
    for name, faults in tables.faults.groupby("detector", sort=False):
        columns = ("detect_ms", "agree_ms", "converge_ms", "reroute_ms")
        medians = ", ".join(f"{column} {faults[column].median():.1f}" for column in columns)
        counts = ("missed_faults", "false_alarms", "detector_cpu")
        yield f"{name}: {medians}; " + ", ".join(f"{c} {trials[c][name]:g}" for c in counts)


def backoff(small: bool) -> Iterator[str]:
    """What TCP makes of an outage just under a third of stall_limit, with no response."""
    for engine in ENGINES[: 1 if small else None]:
        flaps = _flaps("silent", 100, 400, 2) if small else _flaps("silent", 990, 3313, 12)
        tables = _run(workload=engine, detectors="none", **flaps)
        ratios = tables.faults["stall_ms"] / tables.faults["duration_s"] / 1000
        yield (
            f"{engine}: stall over outage: median {ratios.median():.2f}, worst {ratios.max():.2f} "
            f"(target 3); {tables.trials['outcome'][0]}"
        )


def scale(small: bool) -> Iterator[str]:
    """A silent NIC failure under the token, on fabrics up to the limit of a lab."""
    for hosts, pods in [(8, 1)] if small else [(8, 1), (64, 4), (224, 8)]:
        topology = {"kind": "rail", "hosts": hosts, "rails": 8, "pods": pods, "spines": 4}
        fault = {"kind": "fail", "at": "100ms", "link": "h1:rail0", "mode": "silent"}
        duration_s, started = 1 + hosts // 16, time.monotonic()
        settings = {"workload": "none", "detectors": "token", "duration": f"{duration_s}s"}
        tables = _run(topology=topology, faults=fault, **settings)
        overhead_s = time.monotonic() - started - duration_s - 1
        yield (
            f"{8 * (hosts + 4 * pods)} links: set-up and teardown {overhead_s:.1f} s, "
            f"agree_ms {tables.faults['agree_ms'][0]:.0f}, "
            f"reroute_ms {tables.faults['reroute_ms'][0]:.0f}, "
            f"false_alarms {tables.trials['false_alarms'][0]}"
        )


CASES: dict[str, Callable[[bool], Iterator[str]]] = {
    case.__name__: case for case in (healthy, injection, detection, backoff, scale)
}
