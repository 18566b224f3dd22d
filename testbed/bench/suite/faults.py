"""Each case is the demo campaign with some settings changed, and yields its figures as lines."""

from collections.abc import Callable, Iterator

from testbed.bench.suite.clocks import clocks
from testbed.bench.suite.demo import flapping, run
from testbed.bench.suite.failover import failover, ledger
from testbed.bench.suite.fleet import fleet
from testbed.bench.suite.health import diagnosis, drain, monitoring
from testbed.bench.suite.results import analysis, gate, overhead, report

ENGINES = ("ring", "gloo", "mpi")


def healthy(small: bool) -> Iterator[str]:
    """The healthy step over the wire's ideal, with the token running."""
    for engine in ENGINES[: 1 if small else None]:
        seeds = list(range(1 if small else 9))
        settings = {"faults": "none", "detectors": "token", "duration": "100ms", "seeds": seeds}
        trials = run(workload=engine, **settings).trials
        ratios = trials["baseline_step_ms"] / trials["ideal_step_ms"]
        target = "no target" if engine == "mpi" else "target 1.10"
        yield f"{engine}: median {ratios.median():.3f}, worst {ratios.max():.3f} ({target})"


def injection(small: bool) -> Iterator[str]:
    """How late faults are injected, under a job and the token."""
    flaps = flapping("carrier", 20, 70, 3 if small else 200)
    late_ms = run(detectors="token", **flaps).faults["late_ms"]
    yield f"median {late_ms.median():.3f} ms (target 1 ms), worst {late_ms.max():.3f} ms"


def backoff(small: bool) -> Iterator[str]:
    """What TCP makes of an outage just under a third of stall_limit, with no response."""
    for engine in ENGINES[: 1 if small else None]:
        flaps = flapping("silent", 100, 400, 2) if small else flapping("silent", 990, 3313, 12)
        tables = run(workload=engine, detectors="none", **flaps)
        ratios = tables.faults["stall_ms"] / tables.faults["duration_s"] / 1000
        yield (
            f"{engine}: stall over outage: median {ratios.median():.2f}, worst {ratios.max():.2f} "
            f"(target 3); {tables.trials['outcome'][0]}"
        )


def scale(small: bool) -> Iterator[str]:
    """Silent flaps under the token, on fabrics up to the limit of a lab."""
    for hosts, pods in [(8, 1)] if small else [(8, 1), (64, 4), (224, 8)]:
        topology = {"kind": "rail", "hosts": hosts, "rails": 8, "pods": pods, "spines": 4}
        repeat, length_ms = 1 if small else 9, 10 * hosts
        flaps = flapping("silent", length_ms, 2.13 * length_ms, repeat)
        tables = run(topology=topology, workload="none", detectors="token", **flaps)
        faults, trial = tables.faults, tables.trials.iloc[0]
        yield (
            f"{8 * (hosts + 4 * pods)} links: "
            f"agree_ms {faults['agree_ms'].median():.1f}, "
            f"reroute_ms {faults['reroute_ms'].median():.0f}, "
            f"false_alarms {trial['false_alarms']}, missed_faults {trial['missed_faults']}"
        )


def impairments(small: bool) -> Iterator[str]:
    """The job's throughput under each of the library's impairments, and the token over delays."""
    names = ("slow", "lossy", "corrupting", "delayed", "reordering", "duplicating")
    for name in names[: 1 if small else None]:
        seeds = [1] if small else [1, 2, 3]
        faults = run(faults=f"{name}-link", detectors="none", duration="2.5s", seeds=seeds).faults
        yield f"{name}-link: degraded_ratio {faults['degraded_ratio'].median():.2f}"
    for runtime in () if small else ("kernel", "user"):
        settings = flapping("silent", 200, 403, 20) | {"topology.delay": "1ms"}
        tables = run(detectors={"kind": "token", "runtime": runtime}, **settings)
        yield (
            f"{runtime} token over 1 ms links: agree_ms {tables.faults['agree_ms'].median():.1f}, "
            f"false_alarms {tables.trials['false_alarms'].sum()}"
        )


CASES: dict[str, Callable[[bool], Iterator[str]]] = {
    case.__name__: case
    for case in (
        *(healthy, injection, backoff, scale, failover, ledger, impairments),
        *(overhead, analysis, report, gate, fleet, clocks, diagnosis, monitoring, drain),
    )
}
