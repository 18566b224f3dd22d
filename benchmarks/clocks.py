"""How near the common timeline is to the true one under load, and what each step of it is worth."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import networkx as nx
import numpy as np

from benchmarks.demo import journals
from testbed.analysis.network.clocks import links_of, residuals_ns
from testbed.analysis.record import Record
from testbed.errors import MachineError
from testbed.health.clocks import Estimate, estimate, one_way_delays
from testbed.health.clocks.crossings import Links
from testbed.journal import Clock, Overhead, Probes
from testbed.journal.clocks import reference

SEEDS = range(1000, 1005)
LOADS: dict[str, object] = {
    "job and elephant": {"kind": "elephant", "at": "0s", "from": "h0", "to": "h2"},
    "job": "none",
    "job and every link saturated": {"kind": "saturate", "at": "0s", "duration": "4s"},
    "job and 2 ms one way on a link": {"kind": "delay", "at": "0s", "link": "h0:rail0"}
    | {"delay": "2ms", "direction": "tx"},
}

_ELEPHANTS_PATH = (("h0:rail0", "h0", "leaf0"), ("h2:rail0", "leaf0", "h2"))
_SETTLED_NS = 200_000_000


def clocks(small: bool) -> Iterator[str]:
    """The residual on rail-4x4, from only those probes that were sent under each load."""
    for load in list(LOADS)[: 1 if small else None]:
        yield from under(load, SEEDS[: 1 if small else None], "1s" if small else "4s")


def under(load: str, seeds: Sequence[int], duration: str) -> Iterator[str]:
    settings = {"clocks": {}, "telemetry": "none", "detectors": "token", "seeds": list(seeds)}
    records = list(map(Record, journals(faults=LOADS[load], duration=duration, **settings)))
    for record in records:
        if record.error:
            raise MachineError(record.error)
    for name, method in _METHODS.items():
        errors_ns = [residuals_ns(r, method(_loaded(r), links_of(r))) for r in records]
        target = " (target 10 µs)" if method is estimate else ""
        yield (
            f"{load}, {name}: median {np.median(errors_ns) / 1e3:.2f} µs{target}, "
            f"worst {np.max(errors_ns) / 1e3:.1f} µs"
        )
    drifts_ppm = [error for record in records for error in _drift_errors_ppm(record)]
    yield (
        f"{load}: drift error median {np.median(drifts_ppm):.2f} ppm, worst {max(drifts_ppm):.2f}; "
        f"probing takes {np.median([_cores(r) for r in records]):.3f} cores (target 0.1), "
        f"estimating {np.median([_estimating_s(r) for r in records]):.3f} s (target 0.1)"
    )
    if "elephant" in load:
        yield _direction(records)


def _along_a_tree(probes: Sequence[Probes], links: Links) -> dict[str, Estimate]:
    """By one shortest path from the reference to each node, which leaves no loop."""
    graph = nx.Graph([(a, b, {"link": link}) for link, (a, b) in links.items()])
    tree = [graph.edges[edge]["link"] for edge in nx.bfs_edges(graph, reference(links.values()))]
    return estimate(probes, {link: links[link] for link in tree})


def _stamped_before_the_queue(probes: Sequence[Probes], links: Links) -> dict[str, Estimate]:
    return estimate([replace(batch, left_ns=batch.sent_ns) for batch in probes], links)


_METHODS: dict[str, Callable[[Sequence[Probes], Links], dict[str, Estimate]]] = {
    "in full": estimate,
    "without loops": _along_a_tree,
    "without the filter": lambda probes, links: estimate(probes, links, filtered=False),
    "without departure stamps": _stamped_before_the_queue,
    "without those or the filter": lambda probes, links: estimate(
        [replace(batch, left_ns=batch.sent_ns) for batch in probes], links, filtered=False
    ),
}


def _loaded(record: Record) -> list[Probes]:
    """Faults are absent from warm-up and after the end, when probes would have it too easy."""
    found = []
    for batch in record.all(Probes):
        kept = [_SETTLED_NS <= ns <= record.end_ns - _SETTLED_NS for ns in batch.sent_ns]
        stamps = (batch.sent_ns, batch.left_ns, batch.received_ns)
        sent, left, received = (list(compress(column, kept)) for column in stamps)
        found.append(replace(batch, sent_ns=sent, left_ns=left, received_ns=received))
    return found


def _drift_errors_ppm(record: Record) -> list[float]:
    estimates = estimate(_loaded(record), links := links_of(record))
    others = estimates.keys() - {reference(links.values())}
    truths = [clock for clock in record.all(Clock) if clock.node in others]
    return [abs(estimates[clock.node].drift_ppm - clock.drift_ppm) for clock in truths]


def _cores(record: Record) -> float:
    used = [event for event in record.all(Overhead) if event.method == "clocks"]
    return sum(event.cpu_ns for event in used) / (used[-1].t_ns - record.all(Clock)[0].t_ns)


def _estimating_s(record: Record) -> float:
    started_s = time.perf_counter()
    estimate(record.all(Probes), links_of(record))
    return time.perf_counter() - started_s


def _direction(records: Sequence[Record]) -> str:
    along_ms, against_ms, found = [], [], 0
    for record in records:
        probes, links = _loaded(record), links_of(record)
        delays = one_way_delays(probes, links, estimate(probes, links))
        ms = {way: float(np.median(its.delay_ns)) / 1e6 for way, its in delays.items()}
        along = [(link, sender) for link, sender, _ in _ELEPHANTS_PATH]
        along_ms.append(sum(ms[way] for way in along))
        against_ms.append(sum(ms[link, receiver] for link, _, receiver in _ELEPHANTS_PATH))
        found += max(ms, key=ms.__getitem__) in along
    return (
        f"elephant: {np.median(along_ms):.2f} ms along its path and {np.median(against_ms):.2f} ms "
        f"against it; the fabric's slowest direction was its own in {found} of {len(records)}"
    )
