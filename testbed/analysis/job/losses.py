"""The columns that measure a job against its baseline: stalls, lost time, recovery and goodput."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from functools import cached_property
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from testbed.analysis.job.causes import find_causes
from testbed.analysis.job.charges import Account, Charges
from testbed.analysis.job.progress import STEADY_STEPS, Progress
from testbed.analysis.job.recovery import Recoveries
from testbed.analysis.job.retries import Suspects
from testbed.analysis.job.steps import Baseline, job_steps
from testbed.analysis.job.usage import Usage
from testbed.analysis.network.meters import Meters
from testbed.analysis.record import InjectedFault, Record
from testbed.analysis.row import FaultRow, TrialRow
from testbed.analysis.spans import Spans
from testbed.columns import PerFault, PerTrial

# A step is a stall, and not just a hiccup or the pace that a fault has left, if it takes this many
# times that pace; or, whatever the pace, this many times the baseline.
_STALL_OVER_PACE, _STALL_OVER_BASELINE = 2, 4


class Losses:
    def __init__(
        self,
        record: Record,
        job: str,
        base: Baseline,
        recoveries: Recoveries,
        meters: Meters,
        held_down: Mapping[str, Spans],
    ) -> None:
        self._base, self._recoveries, self._injections = base, recoveries, record.injections
        self._faults_in: dict[int, list[InjectedFault]] = {}
        steps, usage = job_steps(record, job), Usage(record, job, held_down)
        self._progress = Progress(record, job, steps, base, recoveries.steps_kept(steps[-1]))
        self._periods = self._progress.periods
        self._lengths_ns = np.array([period.step.length_ns for period in self._periods])
        self._repeats = np.array([period.step.repeats for period in self._periods])
        self._onsets_ns = [fault.onset_ns for fault in record.injections]
        self._in_use = {
            fault.start.fault: usage.in_use(fault, meters.carried_bytes(fault))
            for fault in record.injections
        }
        causes = find_causes(record, job, held_down, usage, self._in_use)
        self._charges = Charges(self._progress, causes, self._regroups(record))
        self._affected = {
            fault.start.fault: self._periods_affected(fault) for fault in record.injections
        }
        ranges = [affected for affected in self._affected.values() if affected]
        self._firsts = sorted(affected.start for affected in ranges)
        self._stops = sorted(affected.stop for affected in ranges)

    def of_fault(self, fault: InjectedFault) -> FaultRow:
        account, affected = (
            self._charges.accounts[fault.start.fault],
            self._affected[fault.start.fault],
        )
        if not affected:
            return FaultRow({PerFault.outcome: "no-job"})
        row = FaultRow()
        if (in_use := self._in_use[fault.start.fault]) is not None:
            row.set(PerFault.in_use, "yes" if in_use or account.lost_ns else "no")
        meeting = bisect_left(self._firsts, affected.stop) - bisect_right(
            self._stops, affected.start
        )
        row.set(PerFault.overlaps, meeting - 1)
        if account.deaths:
            row |= self._death(fault, account)
        else:
            row |= self._stall(fault, account, affected.start)
            row |= self._degraded(fault, affected.start + 2)
        still_losing = account.lost_ns > 0 and (
            account.last_charged >= len(self._periods) - STEADY_STEPS
        )
        row.set_ns(
            PerFault.lost_ms, account.lost_ns, still_losing or self._is_too_late(affected.start)
        )
        return row if row[PerFault.outcome] == "died" else row | self._failback(fault)

    def suspects(self, t_ns: int) -> Suspects:
        """The faults that were affecting the job at this time."""
        index, accounts = self._progress.index_at(t_ns), self._charges.accounts
        if index not in self._faults_in:
            self._faults_in[index] = [
                fault for fault in self._injections if index in self._affected[fault.start.fault]
            ]
        faults = [fault for fault in self._faults_in[index] if fault.onset_ns <= t_ns]
        return Suspects(
            [fault for fault in faults if accounts[fault.start.fault].is_blamed_for(index)],
            [fault for fault in faults if self._in_use[fault.start.fault] is not False],
        )

    def of_trial(self) -> TrialRow:
        progress, accounts = self._progress, self._charges.accounts
        charged_ns = sum(account.lost_ns for account in accounts.values())
        row = TrialRow({PerTrial.goodput: progress.goodput})
        row.set_ns(PerTrial.false_alarm_ms, accounts[None].lost_ns)
        row.set_ns(PerTrial.unexplained_ms, progress.end_ns - progress.useful_ns - charged_ns)
        uncharged_ns = [
            it.step.repeats * it.late_ns + it.wrong_ns + it.rolled_back_ns
            for it in self._charges.uncharged
        ]
        # A machine's hiccups are noise, until they cost a whole step at once or a tenth of all.
        noticeable = max(uncharged_ns, default=0) >= self._base.median_ns or (
            sum(uncharged_ns) > progress.end_ns / 10
        )
        hung = progress.ends_overdue(_STALL_OVER_BASELINE) or any(
            map(self._is_stalled_at_the_end, accounts.values())
        )
        if charged_ns or noticeable or hung:
            row.set(PerTrial.outcome, "absorbed", hung)
        return row

    def _regroups(self, record: Record) -> dict[int, list[int]]:
        index_at = self._progress.index_at
        # A restore that follows a death is stamped just before, or as, the job runs again.
        regroups: dict[int, list[int]] = {
            index: []
            for restore in self._recoveries.restores
            if restore.t_ns > 0
            and (index := index_at(restore.t_ns)) < len(self._periods)
            and not (index and self._periods[index - 1].is_fatal)
        }
        for fault in record.injections:
            for restore in self._recoveries.restores_after_remedies(fault):
                regroups.get(index_at(restore.t_ns), []).append(fault.start.fault)
        return regroups

    def _periods_affected(self, fault: InjectedFault) -> range:
        """The periods in which a fault was in force or was charged. Empty if no job was running."""
        first = self._progress.first_running_at(fault.onset_ns)
        last = min(self._progress.index_at(fault.repair_ns), len(self._periods) - 1)
        account = self._charges.accounts[fault.start.fault]
        if account.lost_ns:
            return range(min(first, account.last_charged), max(last, account.last_charged) + 1)
        return range(first, last + 1)

    def _death(self, fault: InjectedFault, account: Account) -> FaultRow:
        hung, last_hung = (self._periods[account.deaths[n]].step for n in (0, -1))
        row = FaultRow({PerFault.outcome: last_hung.fate})
        row.set_ns(PerFault.stall_ms, account.worst_ns, censored=True)
        if last_hung.fate == "restarted":
            later = range(account.deaths[-1], len(self._periods))
            furthest = max(self._periods[index].step.number for index in account.deaths)
            passing = (n for n in later if self._periods[n].step.finished)
            last = next((n for n in passing if self._periods[n].step.number >= furthest), later[-1])
            past = self._periods[last].step
            row.set_ns(PerFault.recovery_ms, past.end_ns - fault.onset_ns, not past.finished)
            row |= self._recoveries.break_down(fault.onset_ns, hung, past)
            row |= self._degraded(fault, last + 1)
        return row

    def _stall(self, fault: InjectedFault, account: Account, first: int) -> FaultRow:
        row, too_late = FaultRow(), self._is_too_late(first)
        hung = self._is_stalled_at_the_end(account) or any(
            self._periods[index].is_fatal for index in account.slow_periods
        )
        row.set_ns(PerFault.stall_ms, account.worst_ns, hung or too_late)
        if not account.lost_ns:
            row.set(PerFault.outcome, "unaffected", too_late)
            return row
        row.set(PerFault.outcome, "absorbed", hung)
        last = self._last_stall(fault, account, first)
        last_stall = self._periods[last].step
        is_open = not last_stall.finished or (last > first + 1 and self._may_recur(fault, last))
        recovery_ns = max(0, last_stall.end_ns - fault.onset_ns)
        row.set_ns(PerFault.recovery_ms, recovery_ns, hung or too_late or is_open)
        return row

    def _may_recur(self, fault: InjectedFault, last_stall: int) -> bool:
        """Whether the trial ended under the fault, too soon to show that a stall was its last."""
        later = (period.step for period in self._periods[last_stall + 1 :])
        return fault.repair_ns >= self._periods[-1].step.end_ns and (
            sum(step.repeats for step in later if step.finished) < STEADY_STEPS
        )

    def _last_stall(self, fault: InjectedFault, account: Account, first: int) -> int:
        """The period after which the job ran steadily again, though perhaps more slowly."""
        usual_ns, lengths_ns = self._base.median_ns, self._lengths_ns
        last = max([self._progress.index_at(fault.repair_ns), *account.slow_periods[-1:]])
        during = slice(first, max(first, last) + 1)
        pace_ns = _median(lengths_ns[during], self._repeats[during])
        limit_ns = min(_STALL_OVER_PACE * max(pace_ns, usual_ns), _STALL_OVER_BASELINE * usual_ns)
        stalls = [
            index
            for index in account.slow_periods
            if lengths_ns[index] - account.others_ns.get(index, 0) > limit_ns
        ]
        # A fault that only slows the job is felt in the step in flight, or else in the next.
        opening = [index for index in account.slow_periods[:2] if index <= first + 1]
        return max([*stalls, max(opening or [first], key=lambda index: lengths_ns[index])])

    def _is_stalled_at_the_end(self, account: Account) -> bool:
        if account.slow_periods[-1:] != [len(self._periods) - 1]:
            return False
        is_worst = self._periods[-1].excess_ns >= account.worst_ns
        return self._progress.ends_overdue(1 if is_worst else _STALL_OVER_BASELINE)

    def _is_too_late(self, first: int) -> bool:
        """Whether the trial ended before the step at the onset, and the next, had finished."""
        return any(period.step.fate == "cut" for period in self._periods[first : first + 2])

    def _degraded(self, fault: InjectedFault, after: int) -> FaultRow:
        following = bisect_right(self._onsets_ns, fault.onset_ns)
        until_ns = min([fault.repair_ns, *self._onsets_ns[following : following + 1]])
        last = self._progress.index_at(until_ns)
        periods = list(takewhile(lambda it: it.step.finished, self._periods[after:last]))
        if (steps := sum(period.step.repeats for period in periods)) < STEADY_STEPS:
            return FaultRow()
        span_ns: float = periods[-1].end_ns - periods[0].start_ns
        # The step that was still running then counts for as long as it was overdue.
        for unfinished in self._periods[after + len(periods) : after + len(periods) + 1]:
            waited_ns = min(until_ns, unfinished.step.end_ns) - unfinished.start_ns
            span_ns += max(0, waited_ns - span_ns / steps)
        return FaultRow({PerFault.degraded_ratio: steps * self._base.median_ns / span_ns})

    def _failback(self, fault: InjectedFault) -> FaultRow:
        row, periods = FaultRow(), self._periods
        if fault.repair_ns >= periods[-1].step.end_ns:
            return row
        first = bisect_left(periods, fault.repair_ns, key=lambda period: period.start_ns)
        steady, quick_to_the_end = self._steady
        if (found := bisect_left(steady, first)) < len(steady):
            row.set_ns(PerFault.failback_ms, periods[steady[found]].start_ns - fault.repair_ns)
            return row
        last_run = max(first, quick_to_the_end)
        earliest_ns = periods[-1].step.end_ns
        if last_run < len(periods):
            earliest_ns = periods[last_run].start_ns
        row.set_ns(PerFault.failback_ms, earliest_ns - fault.repair_ns, censored=True)
        return row

    @cached_property
    def _steady(self) -> tuple[list[int], int]:
        """The periods that begin a streak at full speed, and the one after the last slow step."""
        beginnings, since = [], 0
        for index, period in enumerate(self._periods):
            if period.excess_ns > self._base.noise_ns or period.is_fatal:
                since = index + 1
            elif period.step.finished and index + 1 - since >= STEADY_STEPS:
                beginnings.append(index + 1 - STEADY_STEPS)
        return beginnings, since


def _median(values: NDArray[np.int64], counts: NDArray[np.int64]) -> float:
    order = values.argsort()
    ranks = counts[order].cumsum()
    size = int(ranks[-1])
    low, high = (values[order[bisect_right(ranks, n)]] for n in ((size - 1) // 2, size // 2))
    return (float(low) + float(high)) / 2
