"""Frames lost on the wire: one end of a link counted them out, and the other never counted them in.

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
from testbed.health.signs import TOGETHER_NS, Sign, kibibytes, moment

_LEAST_BYTES, _MANY_LINKS = 3000, 3
_IN_FLIGHT = 2  # times what the cable holds, since frames come whole
_CONTROL_BYTES, _ENOUGH_CONTROL_FRAMES = 64, 100
_SAME_ROUND_NS = 10_000_000


class _Way(NamedTuple):
    """One direction of a link. Counts are from its first reading."""

    t_ns: NDArray[np.int64]
    sent_bytes: NDArray[np.int64]
    lacking_bytes: NDArray[np.int64]
    lacking_frames: NDArray[np.int64]


def loss(seen: Observed) -> Iterator[Sign]:
    ways = {
        (link, node): way
        for (link, node), readings in seen.counters.items()
        if (way := _way(readings, seen.counters.get((link, seen.far_end(link, node)), [])))
    }
    control_bytes = _control_bytes(list(ways.values()))
    by_sender: dict[str, list[Sign]] = defaultdict(list)
    for (link, node), way in ways.items():
        if sign := _lost(seen, link, node, way, control_bytes):
            by_sender[node].append(sign)
    for node, signs in by_sender.items():
        onsets_ns = sorted(sign.since_ns for sign in signs)
        if len(signs) < _MANY_LINKS or onsets_ns[-1] - onsets_ns[0] > TOGETHER_NS:
            yield from signs
        else:
            t_ns = sorted(sign.t_ns for sign in signs)[_MANY_LINKS - 1]
            text = f"it lost frames on {len(signs)} links at once; {signs[0].evidence}"
            yield Sign(t_ns, "loss", node, "loss", text, onsets_ns[0])


def _lost(seen: Observed, link: str, node: str, way: _Way, control_bytes: int) -> Sign | None:
    lost = way.lacking_bytes - control_bytes * way.lacking_frames
    lost -= lost[: max(1, np.count_nonzero(way.t_ns <= 0))].max()
    # What is only in flight turns up in a later reading, unless the cable is always full.
    for_good = np.minimum.accumulate(lost[::-1])[::-1][:-1]
    probes = seen.delays.get((link, node))
    delay_ns = max(seen.longest_delay_ns, np.quantile(probes.cable_ns, 0.95) if probes else 0)
    least_bytes = _LEAST_BYTES + _IN_FLIGHT * seen.links[link][2] / 8 * delay_ns / 1e9
    found = np.flatnonzero((for_good > least_bytes) & (way.t_ns[:-1] > 0))
    if not (len(found) and (first := found[0])):
        return None
    total = for_good[-1] - max(0, for_good[first - 1])
    share = min(1, total / max(1, way.sent_bytes[-2] - way.sent_bytes[first - 1]))
    since_ns = int(way.t_ns[first - 1])
    text = (
        f"from {moment(since_ns)}, {kibibytes(total)} ({share:.1%}) "
        f"of what {node} sent has not reached {seen.far_end(link, node)}"
    )
    return Sign(int(way.t_ns[first + 1]), "loss", link, "loss", text, since_ns)


def _way(senders: list[journal.Counters], receivers: list[journal.Counters]) -> _Way | None:
    """From the rounds in which both ends were read."""
    times_ns = np.array([reading.t_ns for reading in receivers], np.int64)
    places = np.searchsorted(times_ns, [reading.t_ns - _SAME_ROUND_NS for reading in senders])
    rows = [
        (tx.t_ns, tx.tx_bytes, tx.tx_bytes - rx.rx_bytes, tx.tx_frames - rx.rx_frames)
        for tx, place in zip(senders, places.tolist(), strict=True)
        for rx in receivers[place : place + 1]
        if rx.t_ns < tx.t_ns + _SAME_ROUND_NS
    ]
    if len(rows) < 3:
        return None
    t_ns, *counts = np.array(rows, np.int64).T
    return _Way(t_ns, *(count - count[0] for count in counts))


def _control_bytes(ways: list[_Way]) -> int:
    sizes = [
        way.lacking_bytes[-1] / frames
        for way in ways
        if abs(frames := way.lacking_frames[-1]) >= _ENOUGH_CONTROL_FRAMES
    ]
    return round(np.clip(np.median(sizes), 0, _CONTROL_BYTES)) if 2 * len(sizes) > len(ways) else 0
