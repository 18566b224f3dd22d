"""How true a lab is to the wire and the schedule, and how it does under faults and at scale."""

from testbed.bench.harness import Figure
from testbed.bench.suite.demo import Findings, flapping, run
from testbed.spec.engines import ENGINES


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
    """Silent flaps under the token, on fabrics up to the limit of a lab."""
    for hosts, pods in [(8, 1)] if small else [(8, 1), (64, 4), (224, 8)]:
        topology = {"kind": "rail", "hosts": hosts, "rails": 8, "pods": pods, "spines": 4}
        repeat, length_ms = 1 if small else 9, 10 * hosts
        flaps = flapping("silent", length_ms, 2.13 * length_ms, repeat)
        tables = yield from run(topology=topology, workload="none", detectors="token", **flaps)
        faults, trial = tables.faults, tables.trials.iloc[0]
        yield (
            f"{8 * (hosts + 4 * pods)} links: "
            f"agree_ms {faults['agree_ms'].median():.1f}, "
            f"reroute_ms {faults['reroute_ms'].median():.0f}, "
            f"false_alarms {trial['false_alarms']}, missed_faults {trial['missed_faults']}"
        )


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
