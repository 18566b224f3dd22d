"""The error of the estimated clock offsets under load, and with parts of the method left out."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from statistics import median

import networkx as nx
import numpy as np

from testbed.analysis.network.clocks import links_of, residuals_ns
from testbed.analysis.record import Record
from testbed.bench.harness import Figure
from testbed.bench.suite.demo import Findings, journals
from testbed.health.clocks import Estimate, estimate, one_way_delays
from testbed.health.clocks.probe_times import Links
from testbed.journal import Clock, Overhead, Probes
from testbed.journal.clocks import reference

SEEDS = range(1000, 1005)
LOADS: dict[str, object] = {
    "job and elephant": {"kind": "elephant", "at": "0s", "from": "h0", "to": "h2"},
    "job": "none",
    "job and every link saturated": {"kind": "saturate", "at": "0s", "duration": "4s"},
    "job and 2 ms one direction on a link": {"kind": "delay", "at": "0s", "link": "h0:rail0"}
    | {"delay": "2ms", "direction": "tx"},
}

_ELEPHANTS_PATH = (("h0:rail0", "h0", "leaf0"), ("h2:rail0", "leaf0", "h2"))
_SETTLED_NS = 200_000_000


def clocks(small: bool) -> Findings:
    """The residual on rail-4x4, from only those probes that were sent under each load."""
    for load in list(LOADS)[: 1 if small else None]:
        yield from _under_load(load, SEEDS[: 1 if small else None], "1s" if small else "4s")


def _under_load(load: str, seeds: Sequence[int], duration: str) -> Findings:
    settings = {"clocks": {}, "telemetry": "none", "detectors": "token", "seeds": list(seeds)}
    records = list(map(Record, journals(faults=LOADS[load], duration=duration, **settings)))
    for name, method in _METHODS.items():
        errors_ns = [residuals_ns(r, method(_probes_under_load(r), links_of(r))) for r in records]
        target = 10 if method is estimate else None
        yield Figure(f"{load}, {name}, median µs", np.median(errors_ns) / 1e3, at_most=target)
        yield Figure(f"{load}, {name}, worst µs", np.max(errors_ns) / 1e3)
    drifts_ppm = [error for record in records for error in _drift_errors_ppm(record)]
    yield f"{load}: drift error median {median(drifts_ppm):.2f} ppm, worst {max(drifts_ppm):.2f}"
    yield Figure(f"{load}, cores for probing", median(map(_cores, records)), at_most=0.1)
    yield Figure(f"{load}, seconds to estimate", median(map(_estimating_s, records)), at_most=0.1)
    if "elephant" in load:
        yield _elephant_delays(records)


def _along_a_tree(probes: Sequence[Probes], links: Links) -> dict[str, Estimate]:
    """The estimate from one shortest path to each node, so that no loop can correct it."""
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


def _probes_under_load(record: Record) -> list[Probes]:
    """The probes sent while the load ran, which leaves out the warm-up and the trial's end."""
    found = []
    for batch in record.all(Probes):
        kept = [_SETTLED_NS <= ns <= record.end_ns - _SETTLED_NS for ns in batch.sent_ns]
        stamps = (batch.sent_ns, batch.left_ns, batch.received_ns)
        sent, left, received = (list(compress(column, kept)) for column in stamps)
        found.append(replace(batch, sent_ns=sent, left_ns=left, received_ns=received))
    return found


def _drift_errors_ppm(record: Record) -> list[float]:
    estimates = estimate(_probes_under_load(record), links := links_of(record))
    others = estimates.keys() - {reference(links.values())}
    true_clocks = [clock for clock in record.all(Clock) if clock.node in others]
    return [abs(estimates[clock.node].drift_ppm - clock.drift_ppm) for clock in true_clocks]


def _cores(record: Record) -> float:
    used = [event for event in record.all(Overhead) if event.method == "clocks"]
    return sum(event.cpu_ns for event in used) / (used[-1].t_ns - record.all(Clock)[0].t_ns)


def _estimating_s(record: Record) -> float:
    started_s = time.perf_counter()
    estimate(record.all(Probes), links_of(record))
    return time.perf_counter() - started_s


def _elephant_delays(records: Sequence[Record]) -> str:
    """Whether the one-direction delays show which direction the elephant flow runs."""
    along_ms, against_ms, found = [], [], 0
    for record in records:
        probes, links = _probes_under_load(record), links_of(record)
        delays = one_way_delays(probes, links, estimate(probes, links))
        ms = {
            direction: float(np.median(delay.delay_ns)) / 1e6 for direction, delay in delays.items()
        }
        along = [(link, sender) for link, sender, _ in _ELEPHANTS_PATH]
        along_ms.append(sum(ms[direction] for direction in along))
        against_ms.append(sum(ms[link, receiver] for link, _, receiver in _ELEPHANTS_PATH))
        found += max(ms, key=ms.__getitem__) in along
    return (
        f"elephant: {np.median(along_ms):.2f} ms along its path and {np.median(against_ms):.2f} ms "
        f"against it; the fabric's slowest direction was its own in {found} of {len(records)}"
    )
