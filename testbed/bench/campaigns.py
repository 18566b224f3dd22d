"""Runs a benchmark's trial again while it is inconclusive, and keeps count of how often."""

from dataclasses import dataclass, field

from testbed.analysis.tables import Tables, analyse
from testbed.campaign.plan import Plan
from testbed.campaign.trial import run_trial
from testbed.errors import MachineError
from testbed.journal import Event

TRIES = 3


@dataclass
class Reruns:
    trials: int = 0
    run_again: int = 0
    """The trials that were inconclusive at their first try."""
    still_inconclusive: int = 0
    """Those of them that were inconclusive at every try."""
    discarded: list[str] = field(default_factory=list)
    """The trial and the reason, for each try that a later one replaced."""

    def run(self, plan: Plan, name: str) -> tuple[list[Event], Tables]:
        """The journal and tables of the first try that is sound, or else of the last one."""
        for attempt in range(1, TRIES + 1):
            tables = analyse([events := run_trial(plan, plan.trials[0]).events])
            status, reason = tables.trials.iloc[0][["status", "reason"]]
            if status == "error":
                raise MachineError(f"{name}: {reason}")
            if status == "ok" or attempt == TRIES:
                break
            self.discarded.append(f"{name}: {reason}")
        self.trials += 1
        self.run_again += attempt > 1
        self.still_inconclusive += status != "ok"
        return events, tables

    def __str__(self) -> str:
        return (
            f"Inconclusive and run again: {self.run_again} of {self.trials} trials. "
            f"Extra runs: {len(self.discarded)}. "
            f"Still inconclusive after {TRIES} tries: {self.still_inconclusive}."
        )
