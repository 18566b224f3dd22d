"""One trial in the JSON trace format, which Perfetto opens. Time 0 there is the trial's beginning.

Slices on one track must not overlap, so whatever can overlap gets a track of its own.
"""

from collections.abc import Iterable
from typing import Any

from testbed import journal
from testbed.analysis.network.timeline import state_spans
from testbed.analysis.record import Record
from testbed.report.timeline import describe_fault

_STATE_LABELS = {
    "knows": "believes it down",
    "ghost": "GHOST: believes it up",
    "ghost down": "GHOST: believes it down",
    "cut off": "wrong, and cut off",
}


class _Trace:
    def __init__(self, first_ns: int) -> None:
        self.events: list[dict[str, Any]] = []
        self._first_ns = first_ns
        self._groups: dict[str, int] = {}
        self._tracks: dict[tuple[str, str], int] = {}

    def add(self, group: str, track: str, name: str, start_ns: int, end_ns: int | None) -> None:
        """Add a slice, or an instant if `end_ns` is None."""
        shape = (
            {"ph": "i", "s": "t"}
            if end_ns is None
            else {"ph": "X", "dur": (end_ns - start_ns) / 1e3}
        )
        when = {"name": name, "ts": (start_ns - self._first_ns) / 1e3}
        self.events.append(self._track_ids(group, track) | when | shape)

    def _track_ids(self, group: str, track: str) -> dict[str, Any]:
        """The process and thread that stand for a track. Each is named on its first use."""
        if is_new_group := group not in self._groups:
            self._groups[group] = len(self._groups) + len(self._tracks) + 1
        if is_new := (group, track) not in self._tracks:
            self._tracks[group, track] = len(self._groups) + len(self._tracks) + 1
        ids = {"pid": self._groups[group], "tid": self._tracks[group, track]}
        for wanted, what, name in ((is_new_group, "process", group), (is_new, "thread", track)):
            if wanted:
                self.events.append(
                    ids | {"ph": "M", "name": f"{what}_name", "args": {"name": name}}
                )
        return ids


def trace(events: Iterable[journal.Event]) -> dict[str, Any]:
    record = Record(events)
    out = _Trace(min(record.events[0].t_ns, -record.trial.warmup_ns))
    out.add("Trial", "phase", "warm-up", -record.trial.warmup_ns, 0)
    out.add("Trial", "phase", "measured", 0, max(0, record.end_ns))
    for fault in record.injections:
        until_ns = int(min(fault.repair_ns, record.end_ns))
        out.add(
            "Faults",
            f"fault {fault.start.fault}",
            describe_fault(fault.start),
            fault.onset_ns,
            until_ns,
        )
    for node, link, state, start_ns, end_ns in state_spans(record):
        if node is None:
            group = "Ghosts" if state.startswith("ghost") else "Links"
            out.add(group, str(link), state, start_ns, end_ns)
        else:
            out.add(
                f"Node {node}", link or "power", _STATE_LABELS.get(state, state), start_ns, end_ns
            )
    for event in record.events:
        if isinstance(event, journal.LinkNews | journal.Wave) and event.of != "view":
            name = f"{event.of} {event.state}: {event.link}"
            for node in event.nodes:
                out.add(f"Node {node}", f"{event.of}s", name, event.t_ns, None)
        elif isinstance(event, journal.Steps):
            name = f"step {event.step}" + f" to {event.step + event.count - 1}" * (event.count > 1)
            out.add(f"Job {event.job}", "all ranks", name, event.start_ns, event.t_ns)
        elif isinstance(event, journal.Job):
            out.add(f"Job {event.job}", "state", event.state, event.t_ns, None)
        elif isinstance(event, journal.Step):
            name = f"step {event.step}" + ": WRONG SUM" * (not event.ok)
            out.add(f"Job {event.job}", f"rank {event.rank}", name, event.start_ns, event.t_ns)
    return {"traceEvents": out.events, "displayTimeUnit": "ms"}
