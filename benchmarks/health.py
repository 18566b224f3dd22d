"""How well diagnosis does, what monitoring costs the job, and what draining a link saves it."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from benchmarks.demo import journals
from testbed import journal
from testbed.analysis.job.steps import baseline, job_steps
from testbed.analysis.record import Record
from testbed.analysis.scoring import board
from testbed.analysis.scoring.card import mark_trial
from testbed.errors import MachineError
from testbed.text.tables import format_table

_NOTHING: dict[str, object] = {"telemetry": "none", "clocks": "null", "workload.checks": "none"}
_SOURCES: dict[str, dict[str, object]] = {
    "nothing": {},
    "telemetry": {"telemetry": {}},
    "clocks": {"clocks": {}},
    "straggler, audit and ecc": {"workload.checks": ["straggler", "audit", "ecc"]},
    "known-answer": {"workload.checks": "known-answer"},
    "shadow": {"workload.checks": "shadow"},
}


def diagnosis(small: bool) -> Iterator[str]:
    """The library's `health`."""
    one = {
        "faults": "{kind: bit-flip, at: 0s, node: h1}",
        "expect": [],
        "seeds": 1,
        "warmup": "200ms",
    }
    records = _records("health", **one | {"duration": "300ms"} if small else {})
    cards = list(map(mark_trial, records))
    for grid in board.grids(cards):
        yield from format_table(grid)
    yield from board.failures(cards)


def monitoring(small: bool) -> Iterator[str]:
    """A healthy training job's mean step under each source of observations, over that with none."""
    steps_ms = defaultdict(list)
    usual = {"faults": "none", "expect": [], "duration": "3s"} | _NOTHING
    if small:
        usual = {
            "faults": "none",
            "expect": [],
            "duration": "200ms",
            "warmup": "200ms",
            "workload": "ring",
        }
    for seed in range(1 if small else 5):
        for name, source in list(_SOURCES.items())[: 1 if small else None]:
            (record,) = _records("health", **usual | source, seeds=seed)
            done = [s for s in job_steps(record, "job0") if s.finished and s.end_ns > 0]
            steps_ms[name].append(statistics.fmean(step.length_ns for step in done) / 1e6)
    for name, its in steps_ms.items():
        ratio = statistics.median(its) / statistics.median(steps_ms["nothing"])
        yield f"{name}: {statistics.median(its):.1f} ms, {ratio:.3f} of that with nothing"


def drain(small: bool) -> Iterator[str]:
    """The library's `drain`: the longest stall in each trial, and how much of its time was lost."""
    seeds = [1] if small else list(range(5001, 5006))
    ramp = "{kind: ber, at: 0s, link: leaf0--spine0, ber: 1e-4}"
    shorter = (
        {"faults": ramp, "expect": [], "duration": "500ms", "warmup": "200ms"} if small else {}
    )
    for policy in ("route-around", "none")[: 1 if small else None]:
        by_scenario = defaultdict(list)
        for record in _records("drain", remedies=policy, seeds=seeds, **shorter):
            by_scenario[record.trial.scenario].append(_harm(record))
        for scenario, harms in by_scenario.items():
            stalls_ms, speeds, flaps = zip(*harms, strict=True)
            yield (
                f"{scenario}, {policy}: longest stall {statistics.median(stalls_ms):.0f} ms at the "
                f"median, {max(stalls_ms):.0f} at worst; speed {statistics.median(speeds):.3f}; "
                f"{statistics.median(flaps):g} flaps"
            )


def _harm(record: Record) -> tuple[float, float, int]:
    if (usual := baseline(record, "job0")) is None:
        raise MachineError(f"{record.trial.trial} has no baseline")
    steps = [step for step in job_steps(record, "job0") if step.end_ns > 0]
    stall_ms = (max(step.length_ns for step in steps) - usual.median_ns) / 1e6
    speed = sum(step.finished for step in steps) * usual.median_ns / record.end_ns
    faults = record.within(journal.Fault)
    return stall_ms, speed, sum(it.effect == "dead" and it.phase == "start" for it in faults)


def _records(campaign: str, /, **settings: object) -> list[Record]:
    records = list(map(Record, journals(campaign, **settings)))
    for error in filter(None, (record.error for record in records)):
        raise MachineError(error)
    return records
