"""`testbed bench failover`: what a job keeps when a link dies or slows, and how long it stalls."""

import math
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from testbed.bench.campaigns import Reruns, Settings, plan_campaign
from testbed.bench.harness import Benchmark, Figure, Run
from testbed.campaign import doctor
from testbed.campaign.plan import Plan

Row = dict[str, Any]
"""A row of a results table."""

_STALLS = 7
_LINK = "h0--leaf0"
_FAULTS: dict[str, list[Settings]] = {
    "a link": [{"kind": "flap", "link": _LINK, "mode": "silent"}],
    "two NICs": [{"kind": "group", "links": ["h0:rail0", "h2:rail2"], "mode": "silent"}],
    "a leaf": [{"kind": "reboot", "node": "leaf0"}],
    "half rate": [{"kind": "slow", "link": _LINK, "rate": "5Mbit"}],
    "8% loss": [{"kind": "loss", "link": _LINK, "ratio": "8%"}],
    "an elephant": [{"kind": "elephant", "from": "h2", "to": "h0", "rail": 0}],
}
_FABRICS: dict[str, Settings] = {
    "8 rails": {"rails": 8},
    "4 rails": {"rails": 4},
    "8 rails only": {"rails": 8, "spines": 0},
    "4 dual-ToR": {"rails": 4, "tors": 2},
    "4 in 2 planes": {"rails": 4, "planes": 2},
}


class Case(NamedTuple):
    fabric: str
    fault: str
    engine: str = "ring"
    response: str = "failover"
    at_least: float | None = None
    kib_per_port: int = 96

    def __str__(self) -> str:
        return f"{self.engine}, {self.fabric}, {self.fault}"


_CASES = [
    Case("8 rails", "a link", at_least=0.85),
    Case("8 rails", "a link", "gloo", at_least=0.85, kib_per_port=192),
    *(Case("4 rails", "a link", engine, at_least=0.72) for engine in ("ring", "gloo")),
    *(Case("8 rails", "half rate", engine, at_least=0.85) for engine in ("ring", "gloo")),
    *(Case(fabric, "a link", "mpi") for fabric in ("8 rails", "4 rails")),
    *(Case("8 rails", "a link", "gloo", kib_per_port=kib) for kib in (96, 32)),
    Case("8 rails only", "a link"),
    *(Case("8 rails", fault) for fault in ("two NICs", "a leaf", "8% loss", "an elephant")),
    *(Case(fabric, "a link") for fabric in ("4 dual-ToR", "4 in 2 planes")),
    *(Case(fabric, "a link", response="reroute") for fabric in ("8 rails", "4 dual-ToR")),
    *(Case("8 rails", f, response="reroute") for f in ("half rate", "8% loss", "an elephant")),
]


@dataclass(frozen=True)
class Throughput:
    """The speed that the job kept in one case. A figure is None if it did not occur."""

    case: Case
    healthy_over_ideal: float | None
    degraded_ratio: float | None
    degraded_of_ideal: float | None
    failback_steps: float | None
    caveat: str | None
    """Why the figures are unreliable, if they are."""


@dataclass
class Results:
    throughput: list[Throughput] = field(default_factory=list)
    stalls_ms: dict[str, list[float]] = field(default_factory=dict)
    """By detector, from the trials whose status was `ok`."""
    reruns: Reruns = field(default_factory=Reruns)

    def figures(self) -> Iterator[Figure]:
        for one in (one for one in self.throughput if one.case.at_least):
            reliable = {key: None if one.caveat else value for key, value in vars(one).items()}
            yield Figure(
                f"{one.case}: kept", reliable["degraded_ratio"], at_least=one.case.at_least
            )
            if one.case.fault == "a link":
                yield Figure(
                    "  healthy step over ideal", reliable["healthy_over_ideal"], at_most=1.1
                )
                yield Figure("  steps to fail back", reliable["failback_steps"], at_most=3)
        medians = {name: statistics.median(its) for name, its in self.stalls_ms.items()}
        for name, median_ms in medians.items():
            yield Figure(
                f"median of {len(self.stalls_ms[name])} stalls under {name}, ms", median_ms
            )
        if len(medians) == 2:
            ratio = medians["frr-bfd"] / medians["token"] if medians["token"] else math.inf
            yield Figure("stall under FRR's default BFD over the token's", ratio, at_least=10)


class FailoverBenchmark(Benchmark[Results]):
    def __init__(self, *, small: bool) -> None:
        self.plans: list[Plan] = []
        super().__init__(Results(), [])
        for case in _CASES[2:3] if small else _CASES:
            record = partial(self._record_throughput, case)
            self._add(f"{case}, {case.response}", _throughput_plan(case, small), record)
        for number in range(1 if small else _STALLS):
            for detector in ("token", "frr-bfd"):
                record = partial(self._record_stall, detector)
                self._add(f"stall under {detector}", _stall_plan(detector, number), record)

    @contextmanager
    def set_up(self) -> Iterator[None]:
        """Refuses a machine that cannot run every plan."""
        doctor.require(self.plans)
        yield

    def _add(self, name: str, plan: Plan, record: Callable[[Row, Row], None]) -> None:
        """Add a run, which gives `record` the rows of the plan's one fault and one trial."""

        def measure() -> None:
            _, tables = self.results.reruns.run(plan, name)
            record(dict(tables.faults.iloc[0]), dict(tables.trials.iloc[0]))

        self.plans.append(plan)
        self.runs.append(Run(name, plan.trial_s, measure))

    def _record_throughput(self, case: Case, fault: Row, trial: Row) -> None:
        self.results.throughput.append(_summarise(case, fault, trial))

    def _record_stall(self, detector: str, fault: Row, trial: Row) -> None:
        # A stall that the trial's end cut short must not flatter the ratio.
        endless = detector == "token" and "stall_ms" in str(fault["censored"])
        if trial["status"] == "ok":
            stall_ms = math.inf if endless else float(fault["stall_ms"])
            self.results.stalls_ms.setdefault(detector, []).append(stall_ms)


def _throughput_plan(case: Case, small: bool) -> Plan:
    """Links run at 10 Mbit/s, which leaves two cores room for 8 rails of gloo."""
    fabric = _FABRICS[case.fabric]
    ports = fabric["rails"] * fabric.get("tors", 1) * fabric.get("planes", 1)
    lasts_s = 1.2 if small else 6
    return _plan(
        topology={"kind": "rail", "rate": "10Mbit", **fabric},
        workload={
            "kind": "allreduce",
            "engine": case.engine,
            "size": f"{case.kib_per_port * ports}KiB",
        },
        faults=[
            {**fault, "at": "200ms", "duration": f"{lasts_s}s"} for fault in _FAULTS[case.fault]
        ],
        responses=case.response,
        duration=f"{lasts_s + (0.3 if small else 2.2)}s",
    )


def _stall_plan(detector: str, number: int) -> Plan:
    """Each failure falls on another NIC, and at another moment of a step."""
    link = f"h{number % 4}:rail{number // 2 % 4}"
    fault = {"kind": "fail", "at": f"{100 + 37 * number}ms", "link": link, "mode": "silent"}
    duration = "700ms" if detector == "token" else "3s"
    return _plan(
        topology="rail-4x4", workload="ring", faults=fault, detectors=detector, duration=duration
    )


def _plan(**campaign: object) -> Plan:
    return plan_campaign(**{"detectors": "token", "responses": "failover"} | campaign)


def _summarise(case: Case, fault: Row, trial: Row) -> Throughput:
    over_ideal = trial["baseline_step_ms"] / trial["ideal_step_ms"]
    ratio, late = fault["degraded_ratio"], "failback_ms" in str(fault["censored"])
    failback = math.nan if late else fault["failback_ms"] / trial["baseline_step_ms"]
    figures = (over_ideal, ratio, ratio / over_ideal, failback)
    healthy, kept, of_ideal, steps = (None if math.isnan(f) else float(f) for f in figures)
    caveat = "wrong sums" if trial["wrong_steps"] else trial["ending"] or trial["reason"]
    return Throughput(case, healthy, kept, of_ideal, steps, caveat)
