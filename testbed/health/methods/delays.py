"""Finds a link that delays probes, and in which direction."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from testbed.health.clocks import Delays
from testbed.health.methods.detours import Detours
from testbed.health.observed import Observed
from testbed.health.symptoms import Symptom, format_time
from testbed.text.durations import format_duration

_MIN_PROBES = 8
_FACTOR, _MIN_QUEUED_NS, _MIN_IN_CABLE_NS = 2, 2_000_000, 500_000


def delays(observed: Observed, detours: Detours) -> Iterator[Symptom]:
    """Yield runs of probes that are slow in the cable, or queue far longer than in the baseline."""
    baselines = [
        probes.delay_ns[(observed.start_ns <= probes.t_ns) & (probes.t_ns <= 0)]
        for probes in observed.delays.values()
    ]
    quartiles_ns = [np.quantile(baseline, 0.75) for baseline in baselines if len(baseline)]
    queued_ns = _FACTOR * max(quartiles_ns, default=np.inf) + _MIN_QUEUED_NS
    for (link, sender), probes in observed.delays.items():
        in_cable = _runs(
            probes, probes.cable_ns > _FACTOR * observed.longest_delay_ns + _MIN_IN_CABLE_NS
        )
        queued = _runs(probes, probes.delay_ns > queued_ns)
        queued = (run for run in queued if not detours.overlap(*_span_ns(probes, run)))
        if run := next(in_cable, None):
            yield _symptom(observed, link, sender, run, "cable_ns")
        elif run := next(queued, None):
            yield _symptom(observed, link, sender, run, "delay_ns")


def _runs(probes: Delays, late: NDArray[np.bool_]) -> Iterator[slice]:
    changes = np.flatnonzero(np.diff(late & (probes.t_ns > 0), prepend=False, append=False))
    return (slice(a, b) for a, b in changes.reshape(-1, 2).tolist() if b - a >= _MIN_PROBES)


def _span_ns(probes: Delays, run: slice) -> tuple[int, int]:
    """From the start of a run until enough of its probes had arrived to report it."""
    last = run.start + _MIN_PROBES - 1
    return int(probes.t_ns[run.start]), int(probes.t_ns[last] + probes.delay_ns[last])


def _symptom(observed: Observed, link: str, sender: str, run: slice, part: str) -> Symptom:
    probes, receiver = observed.delays[link, sender], observed.far_end(link, sender)
    (from_ns, known_ns), took_ns = _span_ns(probes, run), np.median(getattr(probes, part)[run])
    text = f"from {format_time(from_ns)}, probes took {format_duration(took_ns)}"
    text += " in the cable" * (part == "cable_ns") + f" from {sender} to {receiver}"
    if back := observed.delays.get((link, receiver)):
        meanwhile = (back.t_ns >= from_ns) & (back.t_ns <= probes.t_ns[run][-1])
        if meanwhile.any():
            text += (
                f", and {format_duration(max(0, np.median(getattr(back, part)[meanwhile])))} back"
            )
    return Symptom(known_ns, "one-way delay", link, "delay", text, from_ns)
