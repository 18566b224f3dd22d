"""Explains a standing queue: either other traffic fills the link, or the link drains too slowly.

A job's ranks keep in step, so when it slows, each of its links carries less and queues less. The
link that does not is the cause.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from testbed import journal
from testbed.health.methods.detours import Detours
from testbed.health.observed import Observed
from testbed.health.step_times import StepTimesByJob
from testbed.health.symptoms import SAME_CAUSE_NS, Symptom, format_kib, format_time

_FULL = 0.85  # of a link's rated speed
_CROSS_TRAFFIC, _WINDOW_NS = 0.25, 500_000_000
_MIN_READINGS, _DEVIATIONS, _MIN_SPREAD_BYTES = 5, 5, 1000


@dataclass(frozen=True, eq=False)
class Queue:
    link: str
    node: str
    port: str
    t_ns: NDArray[np.int64]
    busy_ns: NDArray[np.float64]
    """The time that the bytes sent so far would take at the port's rated speed."""
    queued_bytes: NDArray[np.int64]
    drops: NDArray[np.int64]
    baseline: slice

    @classmethod
    def of(cls, readings: list[journal.Counters], observed: Observed) -> "Queue":
        rows = [(item.t_ns, item.tx_bytes, item.queued_bytes, item.drops) for item in readings]
        (t_ns, sent_bytes, queued_bytes, drops), item = np.array(rows, np.int64).T, readings[0]
        busy_ns = sent_bytes * 8e9 / observed.links[item.link][2]
        baseline = slice(*np.searchsorted(t_ns, [observed.start_ns, 0]).tolist())
        return cls(item.link, item.node, item.port, t_ns, busy_ns, queued_bytes, drops, baseline)

    def load(self, first: int, last: int) -> float:
        """The port's utilization between two readings, as a share of its rated speed."""
        spent_ns = self.busy_ns[last] - self.busy_ns[first]
        return float(spent_ns / max(1, self.t_ns[last] - self.t_ns[first]))

    @property
    def usual_load(self) -> float:
        return self.load(self.baseline.start, self.baseline.stop - 1)


def with_a_baseline(observed: Observed) -> list[Queue]:
    queues = (Queue.of(readings, observed) for readings in observed.counters.values())
    return [queue for queue in queues if len(queue.t_ns[queue.baseline]) > 1]


def standing_queues(
    observed: Observed, queues: list[Queue], steps_by_job: StepTimesByJob, detours: Detours
) -> Iterator[Symptom]:
    """Yield congested links, and slow links that congestion or a straggler does not explain."""
    stragglers = {
        item.culprit for item in observed.all(journal.Alarm) if item.method == "straggler"
    }
    yield from (congested := list(_congestion(observed, queues, steps_by_job, detours)))
    for symptom in _slow_links(
        observed, [item for item in queues if item.node not in stragglers], steps_by_job, detours
    ):
        if not any(abs(item.since_ns - symptom.since_ns) < SAME_CAUSE_NS for item in congested):
            yield symptom


def _congestion(
    observed: Observed, queues: list[Queue], steps_by_job: StepTimesByJob, detours: Detours
) -> Iterator[Symptom]:
    for queue in queues:
        own = [
            step_times
            for job, step_times in steps_by_job.items()
            if queue.link in observed.job_links.get(job, ())
        ]
        for first, last in _windows(queue):
            if (load := queue.load(first, last)) < _FULL:
                continue
            from_ns, to_ns = int(queue.t_ns[first]), int(queue.t_ns[last])
            speed = max((step_times.speed(from_ns, to_ns) for step_times in own), default=1)
            imbalance = max((step_times.imbalance(from_ns, to_ns) for step_times in own), default=1)
            cross_traffic = load - queue.usual_load * speed * imbalance
            depths_bytes = queue.queued_bytes[first + 1 : last + 1]
            harmful = speed < 1 - _CROSS_TRAFFIC / 2 or not own
            if (
                cross_traffic > _CROSS_TRAFFIC
                and harmful
                and depths_bytes.any()
                and not detours.overlap(from_ns, to_ns)
            ):
                text = (
                    f"from {format_time(from_ns)}, {queue.node} port {queue.port} towards "
                    f"{observed.far_end(queue.link, queue.node)} was {min(1, load):.0%} full, "
                    f"{min(1, cross_traffic / load):.0%} of it other traffic than a job's, "
                    f"with {format_kib(depths_bytes.mean())} queued"
                )
                drops = queue.drops[-1] - queue.drops[first]
                text += f"; it dropped {drops:,} frames" * bool(drops)
                yield Symptom(to_ns, "queues", queue.link, "congestion", text, from_ns)
                break


def _slow_links(
    observed: Observed, queues: list[Queue], steps_by_job: StepTimesByJob, detours: Detours
) -> Iterator[Symptom]:
    """Yield the ports that queue far more than usual while a job is slow, yet send little."""
    for job, step_times in steps_by_job.items():
        own = [queue for queue in queues if queue.link in observed.job_links.get(job, ())]
        usual = _baseline_depths(own, observed)
        for slowdown in step_times.slowdowns:
            speed = min(1, step_times.speed(slowdown.from_ns, slowdown.to_ns))
            for queue in own:
                first, past = np.searchsorted(queue.t_ns, slowdown[:2]).tolist()
                if past - first < _MIN_READINGS or queue.load(first, past - 1) >= _FULL:
                    continue
                depths_bytes = queue.queued_bytes[first:past]
                known = _first_outlier(depths_bytes, usual[queue.node in observed.hosts], speed)
                if known is not None and not detours.overlap(*slowdown[:2]):
                    text = (
                        f"from {format_time(slowdown.from_ns)}, {queue.node} port {queue.port} "
                        f"held {format_kib(depths_bytes.mean())} on average, though it sent only "
                        f"{queue.load(first, past - 1):.0%} of its rated speed"
                    )
                    t_ns = int(queue.t_ns[first + known])
                    yield Symptom(t_ns, "queues", queue.link, "slow-link", text, slowdown.from_ns)


def _windows(queue: Queue) -> Iterator[tuple[int, int]]:
    """Pairs of readings after the baseline that are just far enough apart."""
    firsts = np.searchsorted(queue.t_ns, queue.t_ns - _WINDOW_NS, "right") - 1
    pairs = zip(firsts.tolist(), range(len(firsts)), strict=True)
    return ((first, last) for first, last in pairs if first >= queue.baseline.stop - 1)


def _baseline_depths(queues: list[Queue], observed: Observed) -> dict[bool, NDArray[np.float64]]:
    """The baseline's queue depths: under True for hosts' ports, under False for switches'."""
    found = defaultdict(list)
    for queue in queues:
        found[queue.node in observed.hosts].append(queue.queued_bytes[queue.baseline])
    return {of_hosts: np.concatenate(depths).astype(float) for of_hosts, depths in found.items()}


def _first_outlier(
    depths_bytes: NDArray[np.int64], usual: NDArray[np.float64], speed: float
) -> int | None:
    """The reading from which the running mean stays too high for a healthy port, or None."""
    mean = usual.mean() * speed
    spread = max(_MIN_SPREAD_BYTES, np.sqrt((usual**2).mean() * speed - mean**2))
    counts = np.arange(1, len(depths_bytes) + 1)
    deviations = (depths_bytes.cumsum() - counts * mean) / (spread * np.sqrt(counts))
    plausible = np.flatnonzero((deviations < _DEVIATIONS) | (counts < _MIN_READINGS))
    return int(plausible[-1]) + 1 if plausible[-1] + 1 < len(depths_bytes) else None
