"""One-way delay on the common timeline, which tells in which direction a link holds frames up."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from testbed.health.clocks import Delays
from testbed.health.methods.detours import Detours
from testbed.health.observed import Observed
from testbed.health.signs import Sign, moment
from testbed.text.durations import format_duration

_FEWEST_PROBES = 8
_FACTOR, _LEAST_NS, _LEAST_IN_CABLE_NS = 2, 2_000_000, 500_000


def delays(seen: Observed, detours: Detours) -> Iterator[Sign]:
    """Runs of probes that are slow in the cable, or wait far longer than any link's used to."""
    baselines = [
        it.delay_ns[(seen.start_ns <= it.t_ns) & (it.t_ns <= 0)] for it in seen.delays.values()
    ]
    quartiles_ns = [np.quantile(its, 0.75) for its in baselines if len(its)]
    queued_ns = _FACTOR * max(quartiles_ns, default=np.inf) + _LEAST_NS
    for (link, sender), way in seen.delays.items():
        in_cable = _runs(way, way.cable_ns > _FACTOR * seen.longest_delay_ns + _LEAST_IN_CABLE_NS)
        queued = _runs(way, way.delay_ns > queued_ns)
        queued = (run for run in queued if not detours.touch(*_span_ns(way, run)))
        if run := next(in_cable, None):
            yield _sign(seen, link, sender, run, "cable_ns")
        elif run := next(queued, None):
            yield _sign(seen, link, sender, run, "delay_ns")


def _runs(way: Delays, late: NDArray[np.bool_]) -> Iterator[slice]:
    changes = np.flatnonzero(np.diff(late & (way.t_ns > 0), prepend=False, append=False))
    return (slice(a, b) for a, b in changes.reshape(-1, 2).tolist() if b - a >= _FEWEST_PROBES)


def _span_ns(way: Delays, run: slice) -> tuple[int, int]:
    """From its start until enough of it had arrived."""
    last = run.start + _FEWEST_PROBES - 1
    return int(way.t_ns[run.start]), int(way.t_ns[last] + way.delay_ns[last])


def _sign(seen: Observed, link: str, sender: str, run: slice, part: str) -> Sign:
    way, receiver = seen.delays[link, sender], seen.far_end(link, sender)
    (from_ns, known_ns), took_ns = _span_ns(way, run), np.median(getattr(way, part)[run])
    text = f"from {moment(from_ns)}, probes took {format_duration(took_ns)}"
    text += " in the cable" * (part == "cable_ns") + f" from {sender} to {receiver}"
    if back := seen.delays.get((link, receiver)):
        meanwhile = (back.t_ns >= from_ns) & (back.t_ns <= way.t_ns[run][-1])
        if meanwhile.any():
            text += (
                f", and {format_duration(max(0, np.median(getattr(back, part)[meanwhile])))} back"
            )
    return Sign(known_ns, "one-way delay", link, "delay", text, from_ns)
