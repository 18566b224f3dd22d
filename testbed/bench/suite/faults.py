"""How true a lab is to the wire and the schedule, and how it does under faults and at scale."""

from dataclasses import replace

from testbed.analysis.tables import Tables, analyse
from testbed.bench.campaigns import plan_campaign, run_checked
from testbed.bench.harness import Figure
from testbed.bench.suite.demo import Findings, flapping, run
from testbed.spec.engines import ENGINES

_FLAPPED = {"NIC": "h1:rail0", "uplink": "leaf0--spine0"}


def healthy(small: bool) -> Findings:
    """The healthy step over the wire's ideal, with the token running."""
    for engine in list(ENGINES)[: 1 if small else None]:
        seeds = list(range(1 if small else 9))
        settings = {"faults": "none", "detectors": "token", "duration": "100ms", "seeds": seeds}
        trials = (yield from run(workload=engine, **settings)).trials
        ratios = trials["baseline_step_ms"] / trials["ideal_step_ms"]
        yield Figure(f"{engine}, median", ratios.median(), at_most=None if engine == "mpi" else 1.1)
        yield Figure(f"{engine}, worst", ratios.max())


def injection(small: bool) -> Findings:
    """How late faults are injected, under a job and the token."""
    flaps = flapping("carrier", 20, 70, 3 if small else 200)
    late_ms = (yield from run(detectors="token", **flaps)).faults["late_ms"]
    yield Figure("median ms", late_ms.median(), at_most=1)
    yield Figure("worst ms", late_ms.max())


def backoff(small: bool) -> Findings:
    """How much TCP's backoff lengthens an outage of just under a third of `stall_limit`."""
    over_tcp = [name for name, engine in ENGINES.items() if engine.transport == "TCP"]
    for engine in over_tcp[: 1 if small else None]:
        flaps = flapping("silent", 100, 400, 2) if small else flapping("silent", 990, 3313, 12)
        tables = yield from run(workload=engine, detectors="none", **flaps)
        ratios = tables.faults["stall_ms"] / tables.faults["duration_s"] / 1000
        yield Figure(f"{engine}, median stall over outage", ratios.median())
        yield Figure(f"{engine}, worst stall over outage", ratios.max(), at_most=3)
        yield f"{engine}: {tables.trials['outcome'][0]}"


def scale(small: bool) -> Findings:
    """Silent flaps of a NIC and of an uplink under the token, on fabrics up to a lab's limit."""
    smallest: dict[str, tuple[int, float]] = {}
    for hosts, pods in [(8, 1)] if small else [(8, 1), (64, 4), (224, 8)]:
        links = 8 * (hosts + 4 * pods)
        for pinned in (False,) if small else (False, True):
            tables = _flaps_at_scale(hosts, pods, 1 if small else 9, pinned=pinned)
            trial = tables.trials.iloc[0]
            where = f"{links} links, pinned" if pinned else f"{links} links"
            if trial["status"] == "inconclusive":
                yield f"{where}: the trial was inconclusive: {trial['reason']}"
            for column in ("false_alarms", "missed_faults"):
                yield Figure(f"{where}: {column}", int(trial[column]), at_most=0)
            for what, link in _FLAPPED.items():
                faults = tables.faults[tables.faults["target"] == link]
                agree_ms, reroute_ms = (faults[it].median() for it in ("agree_ms", "reroute_ms"))
                name = f"{where}, {what}"
                yield Figure(f"{name}: agree_ms", agree_ms)
                yield Figure(f"{name}: reroute_ms", reroute_ms)
                yield Figure(f"{name}: reroute_ms over agree_ms", reroute_ms / agree_ms, at_most=5)
                fewest, least_ms = smallest.setdefault(f"{what} {pinned}", (links, reroute_ms))
                if links > fewest:
                    growth = reroute_ms / least_ms / (links / fewest)
                    yield Figure(f"{name}: growth of reroute_ms over the links'", growth, at_most=1)


def _flaps_at_scale(hosts: int, pods: int, repeat: int, *, pinned: bool) -> Tables:
    """Flap each of the two links in turn. Pinned routes are laid with no job to take the CPU."""
    length_ms = 100 + hosts
    every_ms = 4.26 * length_ms
    flaps = [
        {"kind": "flap", "link": link, "mode": "silent", "repeat": repeat}
        | {"at": f"{100 + turn * every_ms / 2:.0f}ms", "every": f"{every_ms:.2f}ms"}
        | {"duration": f"{length_ms}ms"}
        for turn, link in enumerate(_FLAPPED.values())
    ]
    plan = plan_campaign(
        topology={"kind": "rail", "hosts": hosts, "rails": 8, "pods": pods, "spines": 4},
        workload="none",
        detectors="token",
        faults=flaps,
        duration=f"{100 + every_ms * repeat:.0f}ms",
    )
    if pinned:
        plan = replace(plan, fabric=plan.fabric.with_pins(plan.fabric.hosts))
    return analyse([run_checked(plan, plan.trials[0], "scale")])


def impairments(small: bool) -> Findings:
    """The job's throughput under each of the library's impairments, and the token over delays."""
    names = ("slow", "lossy", "corrupting", "delayed", "reordering", "duplicating")
    for name in names[: 1 if small else None]:
        seeds = [1] if small else [1, 2, 3]
        link = f"{name}-link"
        tables = yield from run(faults=link, detectors="none", duration="2.5s", seeds=seeds)
        yield f"{link}: degraded_ratio {tables.faults['degraded_ratio'].median():.2f}"
    for runtime in () if small else ("kernel", "user"):
        settings = flapping("silent", 200, 403, 20) | {"topology.delay": "1ms"}
        tables = yield from run(detectors={"kind": "token", "runtime": runtime}, **settings)
        yield (
            f"{runtime} token over 1 ms links: agree_ms {tables.faults['agree_ms'].median():.1f}, "
            f"false_alarms {tables.trials['false_alarms'].sum()}"
        )
