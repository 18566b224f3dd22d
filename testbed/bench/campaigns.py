"""Plans and runs the benchmarks' trials. A trial that ends in an error stops its benchmark."""

import json
from dataclasses import dataclass, field
from typing import Any

from testbed.analysis.record import Record
from testbed.analysis.tables import Tables, analyse
from testbed.campaign.live_trial import run_trial
from testbed.campaign.plan import Plan, Trial, make_plan
from testbed.errors import MachineError
from testbed.journal import Event
from testbed.spec.load import load_campaign

TRIES = 3

Settings = dict[str, Any]
"""Part of a campaign, as it would be written in a file."""


def plan_campaign(**campaign: object) -> Plan:
    """Plan a campaign from its keys. By default it has no telemetry, which would take CPU."""
    return make_plan(load_campaign(json.dumps({"telemetry": "none"} | campaign)))


def run_checked(plan: Plan, trial: Trial, name: str) -> list[Event]:
    """Run one trial and return its journal, or raise with `name` if it ended in an error."""
    events = run_trial(plan, trial).events
    if error := Record(events).error:
        raise MachineError(f"{name}: {error}")
    return events


@dataclass
class Reruns:
    """Runs a trial again while it is inconclusive, and counts how often."""

    trials: int = 0
    run_again: int = 0
    """The trials that were inconclusive at their first try."""
    still_inconclusive: int = 0
    """Those of them that were inconclusive at every try."""
    discarded: list[str] = field(default_factory=list)
    """The trial and the reason, for each try that a later one replaced."""

    def run(self, plan: Plan, name: str) -> tuple[list[Event], Tables]:
        """The journal and tables of the first try whose status is `ok`, or else of the last one."""
        for attempt in range(1, TRIES + 1):
            tables = analyse([events := run_checked(plan, plan.trials[0], name)])
            status, reason = tables.trials.iloc[0][["status", "reason"]]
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
