"""`testbed bench sim`: the same schedules live, and simulated at the lab's own rate.

A seed draws the fabrics, the jobs and the faults, so a new seed gives cases that the simulator was
not built on.
"""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle, product
from random import Random
from typing import Any, NamedTuple, cast, get_args

import pandas as pd

from testbed import journal
from testbed.analysis.tables import analyse
from testbed.bench.campaigns import Reruns, Settings, plan_campaign
from testbed.bench.harness import Benchmark, Figure, Run
from testbed.campaign import doctor, line_rate
from testbed.campaign.plan import Plan
from testbed.campaign.sim_trial import run_simulated
from testbed.spec.collectives import COLLECTIVES
from testbed.spec.fault_terms import LinkFailure
from testbed.spec.responses import RESPONSE_KINDS

_BFD = {"kind": "heartbeat", "interval": "50ms"}
_DETECTORS = (_BFD, {"kind": "token", "interval": "1ms"}, _BFD | {"carrier": False}, "carrier")
_RETRIES = {"ib_timeout": 16, "ib_retry_cnt": 5}  # the error comes after 1.6 s
_FATAL_MS, _RECOVERS_MS = 2300, 800
_OTHER_KINDS = ("slow", "loss", "pause", "reboot")
_MOST_NICS = 16  # which two cores can carry


class Both(NamedTuple):
    live: Any
    simulated: Any


@dataclass(frozen=True)
class Comparison:
    """One fault. A figure is None where it did not occur."""

    case: str
    group: str
    """The response and the timer."""
    step_ms: float
    by_timer: bool
    """Whether only a detector's timeout could have found it."""
    outcome: Both
    stall_ms: Both
    detect_ms: Both
    degraded_ratio: Both

    @property
    def stall_error(self) -> float:
        return _stall_error(*self.stall_ms, self.step_ms)


def _stall_error(live_ms: float, simulated_ms: float, step_ms: float) -> float:
    """As a share of what is allowed: 10% or one step, whichever is more."""
    return abs(simulated_ms - live_ms) / max(live_ms / 10, step_ms)


@dataclass
class Results:
    faults: list[Comparison] = field(default_factory=list)
    reruns: Reruns = field(default_factory=Reruns)

    def figures(self) -> Iterator[Figure]:
        if not (faults := [it for it in self.faults if set(it.outcome) != {"no-job"}]):
            return
        yield Figure("faults that met a job", len(faults))
        same = statistics.fmean(len(set(it.outcome)) == 1 for it in faults)
        yield Figure("outcomes that agree, %", 100 * same, at_least=98)
        fatal = statistics.fmean(it.outcome.count("died") != 1 for it in faults)
        yield Figure("  on whether the job died, %", 100 * fatal)
        yield from _stall_figures([it for it in faults if None not in it.stall_ms])
        if timed := [it.detect_ms for it in faults if it.by_timer and None not in it.detect_ms]:
            live_ms, simulated_ms = map(statistics.median, zip(*timed, strict=True))
            what = f"error of the median detection by timer, of {len(timed)}, %"
            yield Figure(what, 100 * abs(simulated_ms / live_ms - 1), at_most=10)
        ratios = [it.degraded_ratio for it in faults if None not in it.degraded_ratio]
        if errors := [abs(simulated - live) for live, simulated in ratios]:
            what = f"error of degraded_ratio, median of {len(errors)}"
            yield Figure(what, statistics.median(errors), at_most=0.03)
            yield Figure("  within 0.03, %", 100 * statistics.fmean(e <= 0.03 for e in errors))
            yield Figure("  worst", max(errors))

    def disagreements(self) -> Iterator[str]:
        """Each fault on which the two differ by more than is allowed."""
        for it in self.faults:
            differs = {
                "outcome": len(set(it.outcome)) > 1,
                "stall_ms": None not in it.stall_ms and it.stall_error > 1,
                "degraded_ratio": None not in it.degraded_ratio
                and max(it.degraded_ratio) - min(it.degraded_ratio) > 0.03,
            }
            for name in filter(differs.get, differs):
                live, simulated = getattr(it, name)
                yield f"{it.case}: {name} {live} live, {simulated} simulated"


def _stall_figures(faults: list[Comparison]) -> Iterator[Figure]:
    groups = defaultdict(list)
    for fault in faults:
        groups[fault.group].append((*fault.stall_ms, fault.step_ms))
    errors = [
        _stall_error(*map(statistics.median, zip(*group, strict=True))) for group in groups.values()
    ]
    if errors:
        what = "error of the median stall over 10% or a step, in the worst response and timer"
        yield Figure(what, max(errors), at_most=1)
        within = statistics.fmean(it.stall_error <= 1 for it in faults)
        yield Figure("  single stalls within 10% or a step, %", 100 * within)
        worst = max(faults, key=lambda it: it.stall_error)
        yield Figure("  the worst single stall, live, ms", worst.stall_ms.live)
        yield Figure("  and simulated, ms", worst.stall_ms.simulated)


class SimBenchmark(Benchmark[Results]):
    def __init__(self, seed: int, *, small: bool) -> None:
        stream, detectors = Random(seed), cycle(_DETECTORS)
        timers = ("fixed", "adaptive")
        cases = [
            *product(get_args(LinkFailure), RESPONSE_KINDS, timers),
            *product(_OTHER_KINDS, ("reroute", "failover"), timers[:1]),
        ]
        stream.shuffle(cases)
        if small:
            cases = [("silent", "none", "fixed"), ("one-way", "failover", "adaptive")]
        self.plans = [_draw(case, next(detectors), stream) for case in cases]
        runs = [
            Run(name := " ".join(case), plan.trial_s, partial(self._compare, name, plan))
            for case, plan in zip(cases, self.plans, strict=True)
        ]
        super().__init__(Results(), runs)

    @contextmanager
    def set_up(self) -> Iterator[None]:
        doctor.require(self.plans)
        yield

    def _compare(self, name: str, plan: Plan) -> None:
        events, live = self.results.reruns.run(plan, name)
        same, trial = line_rate.resimulated(plan, plan.trials[0], plan.fabric.host_rate_bps)
        loads = line_rate.port_loads(events, same.fabric, trial)
        header, *rest = run_simulated(same, trial, loads).events
        # Read as a live journal, so that on both sides a step within the lab's noise is unaffected.
        simulated = analyse([[replace(cast(journal.Trial, header), simulated=False), *rest]])
        (detector,), (job,) = plan.campaign.detectors, plan.jobs
        rows = (tables.faults.to_dict("records") for tables in (live, simulated))
        for pair in zip(*rows, strict=True):
            both = {
                column: Both(*(None if pd.isna(row[column]) else row[column] for row in pair))
                for column in ("outcome", "stall_ms", "detect_ms", "degraded_ratio")
            }
            fault, onset_s = pair[0], pair[0]["onset_s"]
            unseen = fault["mode"] in ("silent", "one-way") or not getattr(
                detector, "carrier", True
            )
            self.results.faults.append(
                Comparison(
                    f"{name}, {job.kind}, {detector.kind}, {fault['target']} at {onset_s:.1f} s",
                    name.partition(" ")[2],
                    float(live.trials["baseline_step_ms"][0]),
                    detector.kind == "heartbeat" and fault["class"] != "degraded" and unseen,
                    **both,
                )
            )


def _draw(case: tuple[str, ...], detector: object, stream: Random) -> Plan:
    """Three faults in a row. In some trials the last flap outlasts the retry budget."""
    what, response, timer = case
    topology, nics = _draw_fabric(stream)
    workload: Settings = {"kind": stream.choice(list(COLLECTIVES)), "size": f"{16 * nics}KiB"}
    workload |= {"stall_limit": _RETRIES, "retransmit": timer}
    keys = {"topology": topology, "workload": workload, "detectors": [detector]}
    keys |= {"responses": [response], "seeds": [stream.randrange(10**6)]}
    healthy = plan_campaign(**keys, duration="1s")
    at_ms, faults = 100, []
    for last in (False, False, True):
        fatal = last and what not in _OTHER_KINDS and stream.random() < 0.4
        length_ms = _FATAL_MS if fatal else stream.randrange(300, 1100)
        at_ms += stream.randrange(50)
        times = {"at": f"{at_ms}ms", "duration": f"{length_ms}ms"}
        faults.append(_draw_fault(what, healthy, stream) | times)
        at_ms += length_ms + _RECOVERS_MS
    return plan_campaign(**keys, faults=faults, duration=f"{at_ms}ms")


def _draw_fabric(stream: Random) -> tuple[Settings, int]:
    """A topology, and how many ports its hosts have in all."""
    hosts, tors = stream.randint(3, 6), stream.choice([1, 1, 2])
    rails = stream.randint(2 // tors, min(4, _MOST_NICS // hosts) // tors)
    topology = {"kind": "rail", "hosts": hosts, "rails": rails, "tors": tors}
    spines, rate_mbit = stream.randint(1, 2), stream.randint(10, 16)
    topology |= {"pods": stream.randint(1, 2), "spines": spines, "rate": f"{rate_mbit}Mbit"}
    if spines > 1:  # The two ECMP hashes differ, so which flows collide must not set the pace.
        topology["spine_rate"] = f"{hosts * rate_mbit}Mbit"
    return topology, hosts * rails * tors


def _draw_fault(what: str, plan: Plan, stream: Random) -> Settings:
    fabric = plan.fabric
    link = fabric.port(name := stream.choice(plan.jobs[0].links)).link
    others: dict[str, Settings] = {
        "slow": {"link": name, "rate": f"{fabric.host_rate_bps // 2}bit"},
        "loss": {"link": name, "ratio": "0.3%"},
        "pause": {"node": stream.choice(fabric.hosts)},
        "reboot": {"node": link.ends[1].node},
    }
    if what in others:
        return {"kind": what} | others[what]
    return {"kind": "flap", "link": name, "mode": what}
