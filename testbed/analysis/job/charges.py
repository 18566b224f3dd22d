"""Charges the time that a job lost to its causes. No nanosecond is charged twice.

A cause can be charged from its onset until it has ended and the job is back at full speed. When
causes overlap, an established one keeps paying its steady cost per step, and those that have just
begun or ended share the rest of the delay. So a NIC that failed a minute ago does not take half of
a new flap's stall. What no cause can be charged for is left unexplained.
"""

import math
import statistics
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from testbed.analysis.job.causes import Cause
from testbed.analysis.job.progress import STEADY_STEPS, Period, Progress

_MIN_SLOWDOWN = 0.01  # of a step: a healthy machine's pace wanders by about this much
_STANDARD_ERRORS = 3


@dataclass
class Account:
    """What one fault, or all the false alarms, cost the job."""

    lost_ns: float = 0
    worst_ns: float = 0
    """The longest delay that this cause added to one step."""
    slow_periods: list[int] = field(default_factory=list)
    """The periods whose slow step was blamed on this cause."""
    others_ns: dict[int, float] = field(default_factory=dict)
    """In each of them, the steady cost of other causes."""
    deaths: list[int] = field(default_factory=list)
    """The periods in which this cause killed the job."""
    last_charged: int = -1
    normal_late_ns: Counter[float] = field(default_factory=Counter)
    """The steps that stayed within the noise while this cause was in force, by their lateness."""

    def is_blamed_for(self, period: int) -> bool:
        found = bisect_left(self.slow_periods, period)
        return period in self.slow_periods[found : found + 1] or period in self.deaths


class _Claim:
    """A cause, with the first and last periods in which it was in force."""

    def __init__(self, cause: Cause, account: Account, progress: Progress) -> None:
        self.cause, self.account, self.in_use = cause, account, cause.in_use
        self.first = progress.first_running_at(cause.start_ns)
        self.last = progress.index_at(cause.end_ns)
        self.settles = self.first + STEADY_STEPS
        self.shares_ns: deque[float] = deque([0], STEADY_STEPS)

    def is_in_force(self, index: int) -> bool:
        return index <= self.last

    def is_changing(self, index: int) -> bool:
        """Whether the cause has just begun or ended, so that its cost per step is not known."""
        return index < self.settles or self.last <= index <= self.last + STEADY_STEPS

    def steady_ns(self, index: int) -> float:
        settled = self.is_in_force(index) and not self.is_changing(index)
        return statistics.median_low(self.shares_ns) if settled else 0

    def overlap_ns(self, period: Period) -> float:
        cause = self.cause
        return max(0, min(cause.end_ns, period.step.end_ns) - max(cause.start_ns, period.start_ns))


class Charges:
    def __init__(
        self, progress: Progress, causes: Sequence[Cause], regroups: Mapping[int, list[int]]
    ) -> None:
        """`regroups` has the periods in which a living job restored its state, with the faults
        whose remedies asked for that. One with no fault is the return of a host that was lost."""
        self._progress, self._regroups = progress, regroups
        claims = self._charge_all(causes)
        # A link that seemed idle and then stalled the job was in use from the start.
        if any(claim.in_use != claim.cause.in_use for claim in claims):
            self._charge_all([replace(claim.cause, in_use=claim.in_use) for claim in claims])

    def _charge_all(self, causes: Sequence[Cause]) -> list[_Claim]:
        self.accounts: dict[int | None, Account] = defaultdict(Account)
        """The accounts by fault number. The false alarms' account is under None."""
        self.uncharged: list[Period] = []
        """The slow or wrong steps that had no cause."""
        claims = [_Claim(cause, self.accounts[cause.fault], self._progress) for cause in causes]
        self._of_fault = {claim.cause.fault: claim for claim in claims}
        self._blamed: list[_Claim] = []  # for the last slow step, until the job is at full speed
        self._fatal_claims: list[_Claim] = []
        self._corrupting = [c for c in claims if c.cause.corrupts and c.in_use]
        self._walk(deque(claim for claim in claims if claim.first <= claim.last))
        for fault, account in self.accounts.items():
            if self._slows_steadily(account):
                account.lost_ns += _total(account.normal_late_ns)
                account.last_charged = max(account.last_charged, self._of_fault[fault].last)
        return claims

    def _walk(self, coming: deque[_Claim]) -> None:
        present: list[_Claim] = []
        normal_run = 0
        for index, period in enumerate(self._progress.periods):
            while coming and coming[0].first <= index:
                present.append(coming.popleft())
            if present:
                present = [claim for claim in present if index <= claim.last + STEADY_STEPS]
            if self._progress.is_slow(period) or period.wrong_ns or period.rolled_back_ns:
                self._charge(index, period, list(dict.fromkeys([*present, *self._blamed])))
                normal_run = 0
                continue
            if present:
                self._note_normal_step(index, period, present)
            if (normal_run := normal_run + 1) == STEADY_STEPS:
                self._blamed = []

    def _note_normal_step(self, index: int, period: Period, present: list[_Claim]) -> None:
        in_force = [claim for claim in present if claim.is_in_force(index)]
        for claim in in_force:
            claim.shares_ns.append(0)
            claim.account.worst_ns = max(claim.account.worst_ns, period.excess_ns)
        if felt := [claim for claim in reversed(in_force) if claim.in_use]:
            account = max(felt, key=lambda claim: claim.cause.intermittent).account
            account.normal_late_ns[period.late_ns] += period.step.repeats

    def _charge(self, index: int, period: Period, claims: list[_Claim]) -> None:
        # Weights that have gone wrong stay wrong, however long ago their fault ended.
        corrupting = [claim for claim in self._corrupting if claim.first <= index][-1:]
        blamed = self._to_blame(index, period, claims)
        self._split(index, period.wrong_ns, corrupting or blamed)
        if corrupting and not (self._progress.is_slow(period) or period.rolled_back_ns):
            return
        if not blamed:
            self.uncharged.append(period)
            return
        self._blamed = blamed
        for claim in blamed:
            claim.in_use = True
        if period.is_fatal:
            self._charge_death(index, period, blamed)
        else:
            self._split(index, period.rolled_back_ns, blamed)
            if self._progress.is_slow(period):
                self._charge_delay(index, period, blamed, claims)

    def _to_blame(self, index: int, period: Period, claims: list[_Claim]) -> list[_Claim]:
        """The causes most likely to be responsible for any new loss in this period."""
        if index in self._regroups and not period.is_fatal:
            remedied = [self._of_fault[fault] for fault in self._regroups[index]]
            if named := remedied or self._fatal_claims:
                return named

        stopped = period.is_fatal or period.excess_ns > 2 * self._progress.base.median_ns

        def rank(claim: _Claim) -> tuple[bool, ...]:
            in_force, changing = claim.is_in_force(index), claim.is_changing(index)
            harmful = in_force and (
                changing or claim.cause.intermittent or claim.steady_ns(index) > 0
            )
            hung_it = period.is_fatal and in_force
            stopped_it = stopped and in_force and changing and claim.cause.blocks
            lingers = not harmful and claim in self._blamed
            return claim.in_use, hung_it, stopped_it, changing, harmful, lingers, in_force

        ranks = list(map(rank, claims))
        best = max(ranks, default=(False,))
        # A link that seemed idle is blamed for an outright stall, but not for the machine's hiccup.
        if best[0] or period.is_fatal or period.excess_ns > self._progress.base.median_ns:
            return [claim for claim, score in zip(claims, ranks, strict=True) if score == best]
        return []

    def _charge_delay(
        self, index: int, period: Period, blamed: list[_Claim], claims: list[_Claim]
    ) -> None:
        shares_ns = {claim: claim.steady_ns(index) for claim in (*claims, *blamed)}
        if (steady_ns := sum(shares_ns.values())) > period.late_ns:
            shares_ns = {c: ns * period.late_ns / steady_ns for c, ns in shares_ns.items()}
        others_ns = {claim: min(steady_ns, period.late_ns) - shares_ns[claim] for claim in blamed}
        for claim, weight in _weights(blamed, period).items():
            shares_ns[claim] += weight * max(0, period.late_ns - steady_ns)
        most_ns = max(shares_ns.values())
        for claim, share_ns in shares_ns.items():
            claim.shares_ns.append(share_ns)
            self._split(index, period.step.repeats * share_ns, [claim])
            # The whole stall shows under its main cause. A lesser one does not stall the job for
            # what the others cost in every step.
            if share_ns == most_ns > 0:
                held_up_ns: float = period.excess_ns
            elif claim in blamed:
                held_up_ns = period.excess_ns - others_ns[claim]
            else:
                held_up_ns = min(share_ns, period.excess_ns)
            claim.account.worst_ns = max(claim.account.worst_ns, held_up_ns)
        for account in _accounts(blamed):
            account.slow_periods.append(index)
        for claim, other_ns in others_ns.items():
            claim.account.others_ns[index] = other_ns

    def _charge_death(self, index: int, period: Period, blamed: list[_Claim]) -> None:
        """The blamed causes share the hang. Those still in force at the death share the rest."""
        died_ns = period.step.end_ns
        self._fatal_claims = [claim for claim in blamed if claim.cause.end_ns >= died_ns] or blamed
        hang_ns = max(0, died_ns - period.start_ns)
        for claim, weight in _weights(blamed, period).items():
            self._split(index, weight * hang_ns, [claim])
        self._split(index, period.late_ns - hang_ns + period.rolled_back_ns, self._fatal_claims)
        for claim in blamed:
            claim.settles = index  # a restarted job shows its steady cost at once
        for account in _accounts(blamed):
            account.worst_ns = max(account.worst_ns, period.step.length_ns)
            account.slow_periods.append(index)
        for account in _accounts(self._fatal_claims):
            account.deaths.append(index)

    @staticmethod
    def _split(index: int, lost_ns: float, claims: list[_Claim]) -> None:
        for claim in claims if lost_ns else ():
            claim.account.lost_ns += lost_ns / len(claims)
            claim.account.last_charged = index

    @cached_property
    def _usual_late_ns(self) -> Counter[float]:
        base = self._progress.base
        late_ns = (length_ns - base.median_ns for length_ns in base.lengths_ns)
        return Counter(ns for ns in late_ns if ns <= base.noise_ns)

    def _slows_steadily(self, account: Account) -> bool:
        """Whether steps that are each within the noise are significantly late as a whole."""
        late_ns = account.normal_late_ns
        base = self._progress.base
        if late_ns.total() < STEADY_STEPS or _total(late_ns) <= base.noise_ns:
            return False
        usual_ns = self._usual_late_ns
        error_ns = math.hypot(*(_standard_error(sample) for sample in (late_ns, usual_ns)))
        slowdown_ns = _mean(late_ns) - max(0, _mean(usual_ns))
        proven = bool(account.slow_periods) or slowdown_ns > _STANDARD_ERRORS * error_ns
        return proven and slowdown_ns > _MIN_SLOWDOWN * base.median_ns


def _weights(claims: list[_Claim], period: Period) -> dict[_Claim, float]:
    """Each cause's share, by its time in force during the step, or equal shares if none was."""
    overlaps_ns = {claim: claim.overlap_ns(period) for claim in claims}
    total_ns = sum(overlaps_ns.values())
    return {c: ns / total_ns if total_ns else 1 / len(claims) for c, ns in overlaps_ns.items()}


def _accounts(claims: list[_Claim]) -> Iterable[Account]:
    """The claims' accounts, each once. All false alarms share one account."""
    return {claim.cause.fault: claim.account for claim in claims}.values()


def _total(values: Counter[float]) -> float:
    return math.fsum(value * count for value, count in values.items())


def _mean(values: Counter[float]) -> float:
    return _total(values) / max(1, values.total())


def _standard_error(values: Counter[float]) -> float:
    mean, size = _mean(values), values.total()
    squares = sum(count * (value - mean) ** 2 for value, count in values.items())
    return math.sqrt(squares / max(1, size * (size - 1)))
