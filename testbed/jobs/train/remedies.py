"""The remedies for an accused host: `cordon` it, and `roll-back` past what it corrupted.

Both take effect when the job next regroups, which it does as soon as a step ends. They act on the
checks' findings alone, and so also on wrong findings.
"""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from testbed import journal
from testbed.jobs.settings import Training
from testbed.jobs.train.commits import Commits
from testbed.jobs.train.messages import Finding, Snapshot, Start
from testbed.jobs.train.regroup import Replies, fit_hosts, regroup
from testbed.journal.telemetry import Policy

MAX_ROLLBACKS = 3
"""The limit of roll-backs to one checkpoint. Past it, the job continues without rolling back."""


class Remedies:
    def __init__(
        self,
        training: Training,
        placed: tuple[str, ...],
        commits: Commits,
        write: Callable[[journal.Event], object],
    ) -> None:
        self._training, self._commits, self._write = training, commits, write
        self._placed = placed
        """The job's own hosts, with a spare in the place of each that was drained."""
        self._swaps: dict[str, str] = {}
        """The spare that `regroup` last proposed for each draining host."""
        self._fit_spares: list[str] = []
        """The idle hosts that were fit at the last `regroup`."""
        self._cordoned: set[str] = set()
        self._draining: dict[str, Finding] = {}
        self._corrupters: set[str] = set()
        """The hosts whose work is about to be rolled back."""
        self._rollbacks = Counter[int]()
        self._rollback_refusal: str | None = None
        self._refused: set[tuple[Policy, str]] = set()

    @property
    def due(self) -> bool:
        """Whether a remedy is waiting for the job to regroup."""
        return bool(self._draining or self._corrupters)

    @property
    def rolling_back(self) -> bool:
        return bool(self._corrupters)

    def on_finding(self, finding: Finding, hosts: tuple[str, ...]) -> None:
        if "roll-back" in self._training.remedies and finding.corrupts_from is not None:
            self._roll_back(finding, self._commits.before(finding.corrupts_from).step)
        if "cordon" in self._training.remedies:
            self._cordon(finding, hosts)

    def regroup(self, last: Start, replies: Replies, hung: bool) -> Start | journal.Ending:
        """Propose the next generation, including any due remedy. `apply` makes it take effect.

        The job can continue with an accused host but not with a lost one, so a drain that would
        prevent its recovery is dropped.
        """
        replies = {host: reply for host, reply in replies.items() if host not in self._cordoned}
        fit = fit_hosts(replies, last.hosts)
        self._fit_spares = [host for host in self._idle_hosts(last.hosts) if host in fit]
        lost_first = sorted(self._draining, key=lambda host: host in fit)
        self._swaps = dict(zip(lost_first, self._fit_spares, strict=False))
        choice = self._regroup_swapped(last, replies, hung)
        while not isinstance(choice, Start) and fit.intersection(self._swaps):
            self._swaps.popitem()
            choice = self._regroup_swapped(last, replies, hung)
        return choice

    def apply(self, start: Start) -> None:
        """Adopt the generation that `regroup` last proposed, and journal its remedies."""
        self._placed = self._swapped(self._placed)
        left = [host for host in self._fit_spares if host not in start.hosts]
        for host, finding in self._draining.items():
            if host in start.hosts:
                self._record("cordon", finding, self._why_not_drained(left))
            else:
                self._cordoned.add(host)
                ends_shadow = self._ends_shadow(self._swaps.get(host), left)
                self._record("cordon", finding, ends_shadow=ends_shadow)
        if self.rolling_back:
            self._commits.drop_after(start.snapshot.step)
            self._rollbacks[start.snapshot.step] += 1
        self._draining, self._corrupters = {}, set()

    def may_rejoin(self, hosts: tuple[str, ...]) -> set[str]:
        """The job's own hosts that are neither among `hosts` nor cordoned."""
        return set(self._placed) - set(hosts) - self._cordoned

    def _regroup_swapped(self, last: Start, replies: Replies, hung: bool) -> Start | journal.Ending:
        keeps_state = not self.rolling_back and (self._training.recovery == "elastic" or not hung)
        replies = {
            host: reply if keeps_state else replace(reply, live=None)
            for host, reply in replies.items()
            if host not in self._swaps
        }
        placed, last = self._swapped(self._placed), replace(last, hosts=self._swapped(last.hosts))
        choice = regroup(self._training, placed, last, replies, self._commits.latest)
        if choice == "no-checkpoint" and self.rolling_back:
            return regroup(self._training, placed, last, replies, Snapshot())
        return choice

    def _swapped(self, hosts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(self._swaps.get(host, host) for host in hosts)

    def _why_not_drained(self, spares_left: list[str]) -> str:
        if spares_left:
            return "the job cannot recover without it"
        return "no spare is left" if self._fit_spares else "no spare is fit"

    def _ends_shadow(self, taken: str | None, spares_left: list[str]) -> bool:
        """Whether taking this host leaves the shadow check none of the designated spares."""
        shadow_spares = set(self._training.spares if "shadow" in self._training.checks else ())
        return taken in shadow_spares and shadow_spares.isdisjoint(spares_left)

    def _roll_back(self, finding: Finding, to_step: int) -> None:
        if not self._rollback_refusal and self._rollbacks[to_step] >= MAX_ROLLBACKS:
            self._rollback_refusal = (
                f"the job has gone back to step {to_step} {MAX_ROLLBACKS} times already"
            )
        if self._rollback_refusal:
            return self._record("roll-back", finding, self._rollback_refusal)
        self._commits.drop_after(to_step)
        if finding.culprit not in self._corrupters:
            self._corrupters.add(finding.culprit)
            self._record("roll-back", finding)
        return None

    def _cordon(self, finding: Finding, hosts: tuple[str, ...]) -> None:
        if (host := finding.culprit) in self._cordoned or host in self._draining:
            return
        if host not in hosts:
            self._cordoned.add(host)
            self._record(
                "cordon", finding, ends_shadow=self._ends_shadow(host, self._idle_hosts(hosts))
            )
        elif len(self._idle_hosts(hosts)) > len(self._draining):
            self._draining[host] = finding
        else:
            self._record("cordon", finding, "no spare is left")

    def _idle_hosts(self, hosts: tuple[str, ...]) -> list[str]:
        """The hosts available as spares.

        They include a lost host that has come back, unless `elastic` keeps its place for it.
        """
        kept = self._placed if self._training.recovery == "elastic" else ()
        known = dict.fromkeys((*self._training.spares, *self._placed))
        return [host for host in known if host not in (*hosts, *kept, *self._cordoned)]

    def _record(
        self,
        policy: Policy,
        finding: Finding,
        refused: str | None = None,
        *,
        ends_shadow: bool = False,
    ) -> None:
        if refused:
            if (policy, finding.culprit) in self._refused:
                return
            self._refused.add((policy, finding.culprit))
        reason = f"{finding.method}: {finding.evidence}"
        if ends_shadow:
            reason += "; this leaves the shadow check no spare, so it stops"
        self._write(journal.Remedy(time.monotonic_ns(), policy, finding.culprit, reason, refused))
