"""How well diagnosis does, what monitoring costs the job, and what draining a link saves it."""

import statistics
from collections import defaultdict

from testbed import journal
from testbed.analysis.job.steps import baseline, job_steps
from testbed.analysis.record import Record
from testbed.analysis.scoring import totals
from testbed.analysis.scoring.trial import score_trial
from testbed.bench.suite.demo import Findings, journals
from testbed.errors import MachineError
from testbed.text.tables import format_table

_NO_MONITORING: dict[str, object] = {
    "telemetry": "none",
    "clocks": "null",
    "workload.checks": "none",
}
_SOURCES: dict[str, dict[str, object]] = {
    "nothing": {},
    "telemetry": {"telemetry": {}},
    "clocks": {"clocks": {}},
    "straggler, audit and ecc": {"workload.checks": ["straggler", "audit", "ecc"]},
    "known-answer": {"workload.checks": "known-answer"},
    "shadow": {"workload.checks": "shadow"},
}


def diagnosis(small: bool) -> Findings:
    """The scores of each diagnosis on the library's `health` campaign."""
    one_fault = {
        "faults": "{kind: bit-flip, at: 0s, node: h1}",
        "expect": [],
        "seeds": 1,
        "warmup": "200ms",
    }
    records = _records("health", **one_fault | {"duration": "300ms"} if small else {})
    cards = list(map(score_trial, records))
    for grid in totals.grids(cards):
        yield from format_table(grid)
    yield from totals.failures(cards)


def monitoring(small: bool) -> Findings:
    """A healthy training job's mean step under each source of observations, over that with none."""
    steps_ms = defaultdict(list)
    settings = {"faults": "none", "expect": [], "duration": "3s"} | _NO_MONITORING
    if small:
        settings = {
            "faults": "none",
            "expect": [],
            "duration": "200ms",
            "warmup": "200ms",
            "workload": "ring",
        }
    for seed in range(1 if small else 5):
        for name, source in list(_SOURCES.items())[: 1 if small else None]:
            (record,) = _records("health", **settings | source, seeds=seed)
            done = [s for s in job_steps(record, "job0") if s.finished and s.end_ns > 0]
            steps_ms[name].append(statistics.fmean(step.length_ns for step in done) / 1e6)
    for name, means_ms in steps_ms.items():
        median_ms = statistics.median(means_ms)
        ratio = median_ms / statistics.median(steps_ms["nothing"])
        yield f"{name}: {median_ms:.1f} ms, {ratio:.3f} of that with nothing"


def drain(small: bool) -> Findings:
    """The library's `drain`: the longest stall in each trial, and how much of its time was lost."""
    seeds = [1] if small else list(range(5001, 5006))
    ramp = "{kind: ber, at: 0s, link: leaf0--spine0, ber: 1e-4}"
    shorter = (
        {"faults": ramp, "expect": [], "duration": "500ms", "warmup": "200ms"} if small else {}
    )
    for policy in ("route-around", "none")[: 1 if small else None]:
        by_scenario = defaultdict(list)
        for record in _records("drain", remedies=policy, seeds=seeds, **shorter):
            by_scenario[record.trial.scenario].append(_impact(record))
        for scenario, impacts in by_scenario.items():
            stalls_ms, speeds, flaps = zip(*impacts, strict=True)
            yield (
                f"{scenario}, {policy}: longest stall {statistics.median(stalls_ms):.0f} ms at the "
                f"median, {max(stalls_ms):.0f} at worst; speed {statistics.median(speeds):.3f}; "
                f"{statistics.median(flaps):g} flaps"
            )


def _impact(record: Record) -> tuple[float, float, int]:
    """A trial's longest stall in ms, its speed over the healthy one, and its flaps."""
    if (healthy := baseline(record, "job0")) is None:
        raise MachineError(f"{record.trial.trial} has no baseline")
    steps = [step for step in job_steps(record, "job0") if step.end_ns > 0]
    stall_ms = (max(step.length_ns for step in steps) - healthy.median_ns) / 1e6
    speed = sum(step.finished for step in steps) * healthy.median_ns / record.end_ns
    faults = record.within(journal.Fault)
    return stall_ms, speed, sum(it.effect == "dead" and it.phase == "start" for it in faults)


def _records(campaign: str, /, **settings: object) -> list[Record]:
    return list(map(Record, journals(campaign, **settings)))
