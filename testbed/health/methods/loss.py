"""Finds frames lost on the wire: one end counted them as sent, and the other never received them.

The kernel counts frames that BPF redirects at only one end. Those are small and all of a size, so
that size is estimated over the whole fabric and taken off for every frame of difference.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from testbed import journal
from testbed.health.observed import Observed
from testbed.health.symptoms import SAME_CAUSE_NS, Symptom, format_kib, format_time

_MIN_BYTES, _MANY_LINKS = 3000, 3
_IN_FLIGHT = 2  # times what the cable holds, since frames come whole
_CONTROL_BYTES, _ENOUGH_CONTROL_FRAMES = 64, 100
_SAME_ROUND_NS = 10_000_000


class _Direction(NamedTuple):
    """The counters of one direction of a link, relative to its first reading."""

    t_ns: NDArray[np.int64]
    sent_bytes: NDArray[np.int64]
    missing_bytes: NDArray[np.int64]
    missing_frames: NDArray[np.int64]


def loss(observed: Observed) -> Iterator[Symptom]:
    directions = {
        (link, node): direction
        for (link, node), readings in observed.counters.items()
        if (
            direction := _direction(
                readings, observed.counters.get((link, observed.far_end(link, node)), [])
            )
        )
    }
    control_bytes = _control_bytes(list(directions.values()))
    by_sender: dict[str, list[Symptom]] = defaultdict(list)
    for (link, node), direction in directions.items():
        if symptom := _lost(observed, link, node, direction, control_bytes):
            by_sender[node].append(symptom)
    for node, symptoms in by_sender.items():
        onsets_ns = sorted(symptom.since_ns for symptom in symptoms)
        if len(symptoms) < _MANY_LINKS or onsets_ns[-1] - onsets_ns[0] > SAME_CAUSE_NS:
            yield from symptoms
        else:
            t_ns = sorted(symptom.t_ns for symptom in symptoms)[_MANY_LINKS - 1]
            text = f"it lost frames on {len(symptoms)} links at once; {symptoms[0].evidence}"
            yield Symptom(t_ns, "loss", node, "loss", text, onsets_ns[0])


def _lost(
    observed: Observed, link: str, node: str, direction: _Direction, control_bytes: int
) -> Symptom | None:
    lost = direction.missing_bytes - control_bytes * direction.missing_frames
    lost -= lost[: max(1, np.count_nonzero(direction.t_ns <= 0))].max()
    # What is only in flight turns up in a later reading, unless the cable is always full.
    never_arrived = np.minimum.accumulate(lost[::-1])[::-1][:-1]
    probes = observed.delays.get((link, node))
    delay_ns = max(observed.longest_delay_ns, np.quantile(probes.cable_ns, 0.95) if probes else 0)
    min_bytes = _MIN_BYTES + _IN_FLIGHT * observed.links[link][2] / 8 * delay_ns / 1e9
    found = np.flatnonzero((never_arrived > min_bytes) & (direction.t_ns[:-1] > 0))
    if not (len(found) and (first := found[0])):
        return None
    total = never_arrived[-1] - max(0, never_arrived[first - 1])
    share = min(1, total / max(1, direction.sent_bytes[-2] - direction.sent_bytes[first - 1]))
    since_ns = int(direction.t_ns[first - 1])
    text = (
        f"from {format_time(since_ns)}, {format_kib(total)} ({share:.1%}) "
        f"of what {node} sent has not reached {observed.far_end(link, node)}"
    )
    return Symptom(int(direction.t_ns[first + 1]), "loss", link, "loss", text, since_ns)


def _direction(
    senders: list[journal.Counters], receivers: list[journal.Counters]
) -> _Direction | None:
    """Pair the two ends' counters, from the rounds in which both were read."""
    times_ns = np.array([reading.t_ns for reading in receivers], np.int64)
    indexes = np.searchsorted(times_ns, [reading.t_ns - _SAME_ROUND_NS for reading in senders])
    rows = [
        (tx.t_ns, tx.tx_bytes, tx.tx_bytes - rx.rx_bytes, tx.tx_frames - rx.rx_frames)
        for tx, index in zip(senders, indexes.tolist(), strict=True)
        for rx in receivers[index : index + 1]
        if rx.t_ns < tx.t_ns + _SAME_ROUND_NS
    ]
    if len(rows) < 3:
        return None
    t_ns, *counts = np.array(rows, np.int64).T
    return _Direction(t_ns, *(count - count[0] for count in counts))


def _control_bytes(directions: list[_Direction]) -> int:
    """Estimate the size of the frames that BPF redirects, or 0 if there are too few."""
    sizes = [
        direction.missing_bytes[-1] / frames
        for direction in directions
        if abs(frames := direction.missing_frames[-1]) >= _ENOUGH_CONTROL_FRAMES
    ]
    return (
        round(np.clip(np.median(sizes), 0, _CONTROL_BYTES))
        if 2 * len(sizes) > len(directions)
        else 0
    )
