"""The columns of detection: how soon the network knew of a fault, and how long it was wrong.

A down verdict belongs to a link's latest outage if that is in force, or ended within the
detector's stated worst case. Any other is a false alarm.
"""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass

from testbed import journal
from testbed.analysis.network.beliefs import LinkHistory, replay
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.row import FaultRow, TrialRow
from testbed.analysis.spans import Spans
from testbed.columns import PerFault, PerTrial


@dataclass(frozen=True)
class _Window:
    """One link of one fault, and the time in which news about the link is about that fault."""

    history: LinkHistory
    onset_ns: int
    closes_ns: float
    next_onset_ns: float

    def first(self, spans: Spans) -> int | None:
        return spans.first(self.onset_ns, self.closes_ns)

    @property
    def already_down(self) -> bool:
        suspected = self.history.suspected.first(self.onset_ns - 1, self.onset_ns) is not None
        return suspected or self.history.watched.first(self.onset_ns, self.onset_ns + 1) is None

    def last_reroute_ns(self, fault: InjectedFault) -> int | None:
        """The end of the first response to the fault.

        A degraded link can be taken down again and again. And where several links come back at
        once, the first to be believed up can draw routes off the others.
        """
        until_ns, suspected_ns = self.closes_ns, self.first(self.history.suspected)
        if suspected_ns is not None and fault.start.effect != "dead":
            until_ns = min(until_ns, self.history.suspected.next_start(suspected_ns))
        elif len(fault.start.links) > 1:
            converged_ns = self.first(self.history.converged)
            if converged_ns is not None and converged_ns < fault.repair_ns:
                until_ns = min(until_ns, self.history.dead.latest_end(converged_ns))
        times = self.history.reroutes_ns
        index = bisect_left(times, until_ns)
        return times[index - 1] if index and times[index - 1] >= self.onset_ns else None


class Detection:
    def __init__(self, record: Record) -> None:
        self._histories = replay(record)
        self._bound_ns = record.trial.detect_bound_ns
        self._warmup_ns, self._end_ns = record.trial.warmup_ns, record.end_ns
        routings = record.all(journal.Routing)
        self._without_timers = {link for it in routings for link in it.without_sessions}

    def of_fault(self, fault: InjectedFault) -> FaultRow:
        if fault.start.effect == "stress":
            return FaultRow({PerFault.detected: None})  # there is nothing to detect
        windows = [self._window(fault, link) for link in fault.start.links]
        row = self._latencies(fault, [window for window in windows if not window.already_down])
        row.set_ns(
            PerFault.ghost_up_s,
            *self._sum((w, w.history.ghost_up, fault.repair_ns) for w in windows),
        )
        row.set_ns(
            PerFault.ghost_down_s,
            *self._sum((w, w.history.ghost_down, w.next_onset_ns) for w in windows),
        )
        row.set_ns(
            PerFault.split_s, *self._sum((w, w.history.split, w.next_onset_ns) for w in windows)
        )
        return row

    def of_trial(self) -> TrialRow:
        """The totals come from each link's history, so overlapping faults count once."""
        row, histories = TrialRow(), self._histories.values()
        for column, attribute in (
            (PerTrial.ghost_up_s, "ghost_up"),
            (PerTrial.ghost_down_s, "ghost_down"),
            (PerTrial.split_s, "split"),
            (PerTrial.partitioned_s, "partitioned"),
        ):
            total_ns = sum(getattr(h, attribute).total_ns(0, self._end_ns) for h in histories)
            row.set_ns(column, total_ns)
        # For each down verdict that no outage explains, whether the link was degraded.
        strays = [
            history.degraded.latest_end(t_ns) + self._bound_ns >= t_ns
            for history in histories
            for t_ns in history.down_verdicts_ns
            if t_ns >= -self._warmup_ns and history.dead.latest_end(t_ns) + self._bound_ns < t_ns
        ]
        row.set(PerTrial.false_alarms, strays.count(False))
        row.set(PerTrial.degraded_verdicts, strays.count(True))
        return row

    def held_down(self) -> dict[str, Spans]:
        """By link, the times at which it was healthy and some node believed it down."""
        return {link: history.ghost_down for link, history in self._histories.items()}

    def _window(self, fault: InjectedFault, link: str) -> _Window:
        history, onset_ns = self._histories[link], fault.onset_ns
        truth = history.dead if fault.start.effect == "dead" else history.degraded
        next_onset_ns = history.dead.next_start(onset_ns)
        closes_ns = min(truth.latest_end(onset_ns) + self._bound_ns + 1, next_onset_ns)
        return _Window(history, onset_ns, closes_ns, next_onset_ns)

    def _latencies(self, fault: InjectedFault, windows: list[_Window]) -> FaultRow:
        if not windows:
            return FaultRow({PerFault.detected: "already-down"})
        # If the trial ended before the detector's worst case, a missing verdict may still come.
        watched_ns = self._end_ns - fault.onset_ns
        cut_short = watched_ns < self._bound_ns and any(w.closes_ns > self._end_ns for w in windows)
        cut_short &= not self._without_timers.issuperset(fault.start.links)
        row = FaultRow()
        for column, name, needed, pick in (
            (PerFault.detect_ms, "suspected", 1, min),
            (PerFault.agree_ms, "agreed", len(windows), max),
            (PerFault.converge_ms, "converged", len(windows), max),
        ):
            times = [t for w in windows if (t := w.first(getattr(w.history, name))) is not None]
            if len(times) >= needed:
                row.set_ns(column, pick(times) - fault.onset_ns)
                if PerFault.detected not in row:
                    row.set(PerFault.detected, "yes" if min(times) <= fault.repair_ns else "late")
            elif cut_short:
                row.set_ns(column, watched_ns, censored=True)
        if PerFault.detected not in row:
            row.set(PerFault.detected, None if cut_short else "missed")
        if rerouted := [t for w in windows if (t := w.last_reroute_ns(fault)) is not None]:
            row.set_ns(PerFault.reroute_ms, max(rerouted) - fault.onset_ns)
        return row

    def _sum(self, parts: Iterable[tuple[_Window, Spans, float]]) -> tuple[float, bool]:
        """The link-time of the spans that touch each window, and whether it is censored."""
        total_ns, censored = 0.0, False
        for window, spans, limit_ns in parts:
            for start_ns, end_ns in spans.overlapping(
                window.onset_ns, min(window.closes_ns, limit_ns)
            ):
                total_ns += min(end_ns, limit_ns, self._end_ns) - max(start_ns, window.onset_ns)
                censored |= min(end_ns, limit_ns) > self._end_ns
        return total_ns, censored
