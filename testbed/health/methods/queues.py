"""Why a port's queue stands: it is full of traffic that is not the job's, or it drains too slowly.

A job's ranks keep in step, so when it slows, every link of its own carries less and queues less.
The one that does not is the cause.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from testbed import journal
from testbed.health.methods.detours import Detours
from testbed.health.observed import Observed
from testbed.health.pace import Paces
from testbed.health.signs import TOGETHER_NS, Sign, kibibytes, moment

_FULL = 0.85  # of a link's rated speed
_FOREIGN, _WINDOW_NS = 0.25, 500_000_000
_FEWEST_READINGS, _DEVIATIONS, _LEAST_SPREAD_BYTES = 5, 5, 1000


@dataclass(frozen=True, eq=False)
class Queue:
    link: str
    node: str
    port: str
    t_ns: NDArray[np.int64]
    busy_ns: NDArray[np.float64]
    """How long all that it has sent takes at its rated speed."""
    queued_bytes: NDArray[np.int64]
    drops: NDArray[np.int64]
    baseline: slice

    @classmethod
    def of(cls, readings: list[journal.Counters], seen: Observed) -> "Queue":
        rows = [(it.t_ns, it.tx_bytes, it.queued_bytes, it.drops) for it in readings]
        (t_ns, sent_bytes, queued_bytes, drops), it = np.array(rows, np.int64).T, readings[0]
        busy_ns = sent_bytes * 8e9 / seen.links[it.link][2]
        baseline = slice(*np.searchsorted(t_ns, [seen.start_ns, 0]).tolist())
        return cls(it.link, it.node, it.port, t_ns, busy_ns, queued_bytes, drops, baseline)

    def load(self, first: int, last: int) -> float:
        """The share of its rated speed that it sent, between two readings."""
        spent_ns = self.busy_ns[last] - self.busy_ns[first]
        return float(spent_ns / max(1, self.t_ns[last] - self.t_ns[first]))

    @property
    def usual_load(self) -> float:
        return self.load(self.baseline.start, self.baseline.stop - 1)


def with_a_baseline(seen: Observed) -> list[Queue]:
    queues = (Queue.of(readings, seen) for readings in seen.counters.values())
    return [queue for queue in queues if len(queue.t_ns[queue.baseline]) > 1]


def standing(seen: Observed, queues: list[Queue], paces: Paces, detours: Detours) -> Iterator[Sign]:
    """Bursts fill a queue as slowness would: those of other traffic, and a late rank's own."""
    late = {it.culprit for it in seen.all(journal.Alarm) if it.method == "straggler"}
    yield from (congested := list(_congestion(seen, queues, paces, detours)))
    for sign in _slow_links(seen, [it for it in queues if it.node not in late], paces, detours):
        if not any(abs(it.since_ns - sign.since_ns) < TOGETHER_NS for it in congested):
            yield sign


def _congestion(
    seen: Observed, queues: list[Queue], paces: Paces, detours: Detours
) -> Iterator[Sign]:
    for queue in queues:
        own = [pace for job, pace in paces.items() if queue.link in seen.job_links.get(job, ())]
        for first, last in _windows(queue):
            if (load := queue.load(first, last)) < _FULL:
                continue
            from_ns, to_ns = int(queue.t_ns[first]), int(queue.t_ns[last])
            speed = max((pace.speed(from_ns, to_ns) for pace in own), default=1)
            crowding = max((pace.crowding(from_ns, to_ns) for pace in own), default=1)
            foreign = load - queue.usual_load * speed * crowding
            held_bytes = queue.queued_bytes[first + 1 : last + 1]
            harmful = speed < 1 - _FOREIGN / 2 or not own
            if (
                foreign > _FOREIGN
                and harmful
                and held_bytes.any()
                and not detours.touch(from_ns, to_ns)
            ):
                text = (
                    f"from {moment(from_ns)}, {queue.node} port {queue.port} towards "
                    f"{seen.far_end(queue.link, queue.node)} was {min(1, load):.0%} full, "
                    f"{min(1, foreign / load):.0%} of it other traffic than a job's, "
                    f"with {kibibytes(held_bytes.mean())} queued"
                )
                drops = queue.drops[-1] - queue.drops[first]
                text += f"; it dropped {drops:,} frames" * bool(drops)
                yield Sign(to_ns, "queues", queue.link, "congestion", text, from_ns)
                break


def _slow_links(
    seen: Observed, queues: list[Queue], paces: Paces, detours: Detours
) -> Iterator[Sign]:
    """While a job is slow: a port that holds far more than its like, though it sends little."""
    for job, pace in paces.items():
        own = [queue for queue in queues if queue.link in seen.job_links.get(job, ())]
        usual = _usual_queues(own, seen)
        for episode in pace.episodes:
            speed = min(1, pace.speed(episode.from_ns, episode.to_ns))
            for queue in own:
                first, past = np.searchsorted(queue.t_ns, episode[:2]).tolist()
                if past - first < _FEWEST_READINGS or queue.load(first, past - 1) >= _FULL:
                    continue
                held_bytes = queue.queued_bytes[first:past]
                known = _stands_out_from(held_bytes, usual[queue.node in seen.hosts], speed)
                if known is not None and not detours.touch(*episode[:2]):
                    text = (
                        f"from {moment(episode.from_ns)}, {queue.node} port {queue.port} held "
                        f"{kibibytes(held_bytes.mean())} on average, though it sent only "
                        f"{queue.load(first, past - 1):.0%} of its rated speed"
                    )
                    t_ns = int(queue.t_ns[first + known])
                    yield Sign(t_ns, "queues", queue.link, "slow-link", text, episode.from_ns)


def _windows(queue: Queue) -> Iterator[tuple[int, int]]:
    """Pairs of readings after the baseline that are just far enough apart."""
    firsts = np.searchsorted(queue.t_ns, queue.t_ns - _WINDOW_NS, "right") - 1
    pairs = zip(firsts.tolist(), range(len(firsts)), strict=True)
    return ((first, last) for first, last in pairs if first >= queue.baseline.stop - 1)


def _usual_queues(queues: list[Queue], seen: Observed) -> dict[bool, NDArray[np.float64]]:
    """All the baseline's readings, of hosts' ports and of switches' apart."""
    found = defaultdict(list)
    for queue in queues:
        found[queue.node in seen.hosts].append(queue.queued_bytes[queue.baseline])
    return {of_hosts: np.concatenate(its).astype(float) for of_hosts, its in found.items()}


def _stands_out_from(
    held_bytes: NDArray[np.int64], usual: NDArray[np.float64], speed: float
) -> int | None:
    """The reading from which the mean so far stays too high for a healthy port, if there is one."""
    mean = usual.mean() * speed
    spread = max(_LEAST_SPREAD_BYTES, np.sqrt((usual**2).mean() * speed - mean**2))
    counts = np.arange(1, len(held_bytes) + 1)
    deviations = (held_bytes.cumsum() - counts * mean) / (spread * np.sqrt(counts))
    plausible = np.flatnonzero((deviations < _DEVIATIONS) | (counts < _FEWEST_READINGS))
    return int(plausible[-1]) + 1 if plausible[-1] + 1 < len(held_bytes) else None
