"""Simulates the incident's campaign, as it is or with a change, and says what became of the job."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from testbed import journal
from testbed.analysis.record import Record
from testbed.analysis.tables import Rows
from testbed.campaign.plan import Plan, make_plan
from testbed.campaign.series import PlannedTrial
from testbed.campaign.sim_trial import run_simulated
from testbed.errors import MachineError
from testbed.fabric.graph import Fabric, Link
from testbed.incident.evidence import LinkFault
from testbed.incident.schedule import Schedule
from testbed.incident.setup import Budget, budget_of, load
from testbed.search.boundary import narrow
from testbed.search.campaign_file import as_data
from testbed.search.options import OnStep
from testbed.search.store import Shown
from testbed.search.trials import lasting
from testbed.spec.campaign import Campaign
from testbed.spec.units import MS
from testbed.text.durations import format_duration

_FEW_SEEDS = (1, 2, 3)
_MANY_SEEDS = tuple(range(1, 9))
"""For faults between switches, where the ECMP hash matters, and for steps with a quiet phase."""
_RETURN_MS = 25
"""Enough for the routes to come back to a link that is up again."""


@dataclass(frozen=True)
class Fate:
    """What became of the job on one seed."""

    shown: Shown
    died_ns: int | None
    """On the logs' clock."""
    ending: str | None
    reason: str | None
    killer: LinkFault | None
    stall_ns: int
    used: frozenset[Link]
    """The faulty links that were carrying the job's traffic."""

    @property
    def seed(self) -> int:
        return self.shown.planned.trial.seed


@dataclass(frozen=True, eq=False)
class Replay:
    title: str
    changes: tuple[str, ...]
    """The `--set` options that make it of the incident's campaign."""
    campaign: Campaign
    fates: list[Fate]

    @property
    def budget(self) -> Budget:
        return budget_of(self.campaign)

    @property
    def deaths(self) -> list[Fate]:
        return [it for it in self.fates if it.died_ns is not None]

    @property
    def stall_ns(self) -> int:
        """The longest stall on any seed that the job survived."""
        return max((it.stall_ns for it in self.fates if it.died_ns is None), default=0)

    def deaths_on(self, links: Collection[Link | None]) -> list[Fate]:
        return [it for it in self.deaths if it.killer and it.killer.link in links]


class Replayer:
    def __init__(self, base: Campaign, fabric: Fabric, schedule: Schedule, on_step: OnStep) -> None:
        self.schedule, self._fabric, self._on_step = schedule, fabric, on_step
        self.replays: list[Replay] = []
        self.data: dict[str, Any] = as_data(base)
        """The campaign, as its file has it."""
        budget = budget_of(base)
        if schedule.idle_hosts:
            idle = set(schedule.idle_hosts)
            self.data["workload"]["hosts"] = [it for it in fabric.compute_hosts if it not in idle]
        varies = budget.compute_ns or not all(fabric.is_access(it.link) for it in schedule.played)
        self.data.setdefault("seeds", list(_MANY_SEEDS if varies else _FEW_SEEDS))
        self.data["duration"] = format_duration(schedule.duration_ns(budget), "exact")
        self.data["faults"] = [it.as_entry() for it in schedule.played]

    def run(self, title: str, changes: Sequence[str] = (), like: Replay | None = None) -> Replay:
        """A remedy is tried first on the seeds that died in `like`, and only until one dies."""
        self._on_step(title)
        changes = [it for it in changes if not it.startswith("duration=")]
        needed_ns = self.schedule.duration_ns(
            budget_of((file := load(self.data, changes)).campaign)
        )
        if needed_ns > file.campaign.duration:
            changes.append(f"duration={format_duration(needed_ns, 'exact')}")
            file = load(self.data, changes)
        plan = make_plan(file, self._fabric, simulated=True)
        fatal_seeds, fates = {it.seed for it in like.deaths} if like else set(), []
        for trial in sorted(plan.trials, key=lambda it: it.seed not in fatal_seeds):
            fates.append(self._fate(PlannedTrial(plan, trial)))
            if like and fates[-1].died_ns is not None:
                break
        self.replays.append(replay := Replay(title, tuple(changes), file.campaign, fates))
        return replay

    def add_a_seed_that_uses(
        self, links: Collection[Link | None], plan: Plan, most: int, *, to_die: bool
    ) -> bool:
        """Look for a hash that puts the job on one of these links, and add its seed if found.

        With `to_die`, the job must also die on that seed.
        """
        if not {link.name for link in links if link}.intersection(plan.jobs[0].links):
            return False
        self._on_step("looking for an ECMP hash that uses the link")
        onset_ns = max(it.at_ns for it in self.schedule.played if it.link in links)
        first = max(self.data["seeds"]) + 1
        for seed in range(first, first + most):
            planned = PlannedTrial(plan, replace(plan.trials[0], seed=seed))
            uses = self._fate(lasting(planned, onset_ns + 100 * MS)).used.intersection(links)
            if uses and not (to_die and self._fate(planned).died_ns is None):
                self.data["seeds"].append(seed)
                return True
        return False

    def margin_ns(
        self, replay: Replay, faults: Collection[LinkFault], spare_ns: float | None
    ) -> int | None:
        """How much longer these faults could have lasted. None if a whole budget more is harmless.

        It is `spare_ns`, or a little less, if a replay bears that out, and is otherwise bisected.
        Both are done on the seed with the longest stall.
        """
        self._on_step(f"the margin of {replay.title}")
        planned = max(replay.fates, key=lambda it: it.stall_ns).shown.planned
        most_ns = replay.budget.error_ns
        plan, trial = lasting(planned, planned.plan.campaign.duration + most_ns)
        played = (it for it in self.schedule.played if it.fault in faults and it.length_ns)
        stretched = {(str(it.link.ends[0]), it.at_ns) for it in played}

        def kills(more_ns: int) -> bool:
            schedule = tuple(
                replace(it, duration_ns=(it.duration_ns or 0) + more_ns)
                if (it.target, it.at_ns) in stretched
                else it
                for it in trial.schedule
            )
            longer = PlannedTrial(plan, replace(trial, schedule=schedule))
            return self._fate(longer).died_ns is not None

        if spare_ns is not None and MS <= spare_ns < most_ns:
            for less_ms in (1, _RETURN_MS):
                if not kills(safe_ns := max(0, int(spare_ns) // MS - less_ms) * MS):
                    return safe_ns
        return narrow(kills, 0, most_ns).safe_ns if stretched and kills(most_ns) else None

    def _fate(self, planned: PlannedTrial) -> Fate:
        events = run_simulated(*planned).events
        record, rows = Record(events), Rows()
        if record.error:
            raise MachineError(f"a replay failed: {record.error}")
        rows.add(record)
        stall_ms = max((row.get("stall_ms") or 0 for row in rows.faults), default=0)
        targets = {row["target"] for row in rows.faults if row.get("in_use") == "yes"}
        used = frozenset(it.link for it in self.schedule.played if str(it.link.ends[0]) in targets)
        shown, stall_ns = Shown(planned, events), round(stall_ms * MS)
        death = next((it for it in record.all(journal.Job) if it.state == "died"), None)
        if not death:
            return Fate(shown, None, None, None, None, stall_ns, used)
        nics = {name for it in record.all(journal.Retry) if it.exceeded for name in it.links}
        killer = self._killer(death.t_ns, budget_of(planned.plan.campaign), nics, used)
        died_ns = self.schedule.in_the_logs_ns(death.t_ns)
        return Fate(shown, died_ns, death.ending, death.reason, killer, stall_ns, used)

    def _killer(
        self, died_ns: int, budget: Budget, nics: Collection[str], used: Collection[Link]
    ) -> LinkFault | None:
        """The fault that the last retry met: on the failed queue pair's NICs, if any was."""
        last_ns = died_ns - (budget.error_ns - budget.survives_ns)
        begun = [it for it in self.schedule.played if it.at_ns <= last_ns]
        ranked = (
            (
                it.length_ns is None or it.at_ns + it.length_ns >= last_ns,
                it.link.name in nics,
                it.link in used,
                it.fault.is_silent,
                index,
            )
            for index, it in enumerate(begun)
        )
        return begun[max(ranked)[-1]].fault if begun else None
