"""Everything about a campaign that can be worked out, or refused, before anything is built."""

import re
from dataclasses import dataclass, field, replace
from itertools import product

from testbed.campaign import ack_wait, pace, pinning, sim_checks, speeds
from testbed.campaign.jobs import (
    PlacedJob,
    align_for,
    at_job,
    check_remedies,
    check_responses,
    place_jobs,
)
from testbed.detect.kinds.base import Deployment
from testbed.detect.machine import Detector
from testbed.errors import FieldError, at_field
from testbed.fabric.generators import generate
from testbed.fabric.graph import Fabric
from testbed.fabric.reachability import check_runnable
from testbed.faults.schedule import Schedule, Scheduler
from testbed.spec import limits
from testbed.spec.campaign import Campaign
from testbed.spec.load import CampaignFile
from testbed.spec.responses import RESPONSE_KINDS
from testbed.spec.sweep import Point
from testbed.spec.units import S
from testbed.transport import Transport

_WARMUP_STEPS = 10
_IDLE_SET_UP_S = 0.2  # rough, for the estimate only
_SET_UP_S_PER_LINK = 0.008


@dataclass(frozen=True)
class Trial:
    """One combination of scenario, detector, response and seed, with its fault schedule."""

    name: str
    scenario: str
    detector: str
    response: str
    seed: int
    schedule: Schedule
    sweep: Point = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """A campaign at one point of its sweep, with its fabric, jobs and trials worked out."""

    campaign: Campaign
    fabric: Fabric
    detectors: dict[str, Detector]
    trials: tuple[Trial, ...]
    jobs: tuple[PlacedJob, ...]
    line_rate_bps: int
    """The speed of the real links that the hosts' links stand for."""
    simulated: bool = False
    chosen: pace.Values = field(default_factory=dict)
    """What was chosen for this machine in place of a default. `campaign` has these values."""
    warnings: tuple[str, ...] = ()
    """Why its trials would be of little use on this machine, and what to change."""

    def fabric_under(self, detector: str) -> Fabric:
        """The fabric with the addresses that this detector's routing configurations give it."""
        configs = self.detectors[detector].configs
        return self.fabric.with_addressing(configs.addressing) if configs else self.fabric

    @property
    def routing_notes(self) -> list[str]:
        """How users' routing configurations were fitted to the fabric."""
        configs = ((name, detector.configs) for name, detector in self.detectors.items())
        return [f"Under {name}, {note}" for name, it in configs if it for note in it.notes]

    @property
    def at_line_rate(self) -> bool:
        return self.fabric.host_rate_bps >= self.line_rate_bps

    @property
    def transport(self) -> Transport:
        from testbed.transport.selection import transport_for  # it needs Linux

        return transport_for(self.campaign.workload)

    @property
    def ideal_step_ns(self) -> int:
        """The slowest job's ideal step, if jobs on one link share it evenly. 0 with no job."""
        steps_ns = (job.ideal_step_ns * sum(map(job.meets, self.jobs)) for job in self.jobs)
        return max(steps_ns, default=0)

    @property
    def hosts_left_out(self) -> list[str]:
        """The hosts that no job was given because they have fewer NICs than the compute hosts."""
        if all(isinstance(job.hosts, tuple) for job in self.campaign.workload.jobs.values()):
            return []
        used = {host for job in self.jobs for host in (*job.settings.hosts, *job.trainers)}
        used.update(self.fabric.compute_hosts)
        return [host for host in self.fabric.hosts if host not in used]

    @property
    def warmup_ns(self) -> int:
        """By default a second at least, which `carried_bytes` looks back over."""
        usual_ns = self.campaign.workload.default_warmup_ns
        return max(self.campaign.warmup or usual_ns, _WARMUP_STEPS * self.ideal_step_ns)

    @property
    def trial_s(self) -> float:
        """An estimate of one trial's length, from start-up to teardown."""
        if self.simulated:
            return sim_checks.estimate_s(self.fabric, max(len(it.schedule) for it in self.trials))
        set_up_s = max((job.settings.runner.set_up_s for job in self.jobs), default=_IDLE_SET_UP_S)
        set_up_s += _SET_UP_S_PER_LINK * len(self.fabric.links)
        return set_up_s + (self.ideal_step_ns + self.warmup_ns + self.campaign.duration) / S


def make_plan(
    file: CampaignFile,
    fabric: Fabric | None = None,
    most_links: int | None = None,
    *,
    simulated: bool = False,
    faults_limit_ns: int | None = None,
) -> Plan:
    """`fabric` stands in for the campaign's topology, for cabling that no generator makes.

    Random flaps are sized by `faults_limit_ns` if it is given, in place of the job's stall limit.
    """

    def plan_for(campaign: Campaign) -> Plan:
        return _plan(
            replace(file, campaign=campaign), fabric, most_links, simulated, faults_limit_ns
        )

    plan = plan_for(file.campaign)
    return plan if simulated else pace.settle(plan, plan_for, fabric_is_given=bool(fabric))


def _plan(
    file: CampaignFile,
    fabric: Fabric | None,
    most_links: int | None,
    simulated: bool,
    faults_limit_ns: int | None,
) -> Plan:
    campaign, capacity = file.campaign, limits.SIMULATED if simulated else limits.LIVE
    most_links = most_links or capacity.links
    with file.locating_errors():
        if simulated:
            sim_checks.check_campaign(campaign)
        with at_field("topology"):
            given, fabric = fabric, fabric or generate(campaign.topology)
            if (links := len(fabric.links)) > most_links:
                message = (
                    f"{links:,} links are past the limit of {most_links:,} in {capacity.where}"
                )
                raise FieldError(f"{message}; take a slice, or a narrower one", "hosts")
            check_runnable(fabric)
            if simulated and (given or speeds.keeps_own_speeds(campaign.topology)):
                fabric = fabric.with_rates(fabric.speed_of)
            line_rate_bps = speeds.line_rate_bps(campaign.topology, fabric, simulated=simulated)
        fabric = align_for(campaign.workload, fabric)
        if not simulated:
            from testbed.campaign import live_checks

            live_checks.check(campaign, fabric)
        check_remedies(campaign.workload, campaign.remedies)
        check_responses(campaign.workload, campaign.responses)
        with at_field("workload"):
            fabric, jobs = place_jobs(campaign.workload, fabric, campaign.remedies, capacity)
        for index, response in enumerate(campaign.responses):
            if (limit := RESPONSE_KINDS[response].max_links) and links > limit:
                message = f"{links:,} links are past the limit of {limit} for {response}"
                raise FieldError(message, "responses", index)
        stall_limit_ns = faults_limit_ns or campaign.workload.stall_limit_ns
        schedules = _schedules(campaign, fabric, jobs, stall_limit_ns)
        for job, schedule in product(jobs, schedules.values()):
            with at_field("workload"), at_job(campaign.workload, job.settings.name):
                ack_wait.check_faults(fabric, job.settings, job.ack_wait, schedule)
        detectors = configure_detectors(campaign, fabric, simulated=simulated)
        for index, configured in enumerate(detectors.values()):
            with at_field("detectors", index, "config"):
                pinning.check_routers(configured, [job.settings for job in jobs])
        for (_, scenario), schedule in schedules.items() if simulated else ():
            with at_field(*campaign.path_to_faults(scenario)):
                sim_checks.check_schedule(schedule, fabric)
            for index, configured in enumerate(detectors.values()):
                with at_field("detectors", index):
                    sim_checks.check_rounds(configured, schedule, fabric, campaign.duration)
    cells = list(product(schedules, campaign.responses, detectors))
    trials = []
    for number, ((seed, scenario), response, detector) in enumerate(cells, 1):
        trial = Trial("", scenario, detector, response, seed, schedules[seed, scenario])
        trials.append(numbered(trial, number, len(cells)))
    return Plan(campaign, fabric, detectors, tuple(trials), jobs, line_rate_bps, simulated)


def configure_detectors(
    campaign: Campaign, fabric: Fabric, *, simulated: bool = False
) -> dict[str, Detector]:
    """Configure each detector. In a live lab, the machine decides a runtime that is not named."""
    if simulated:
        deployment = Deployment(fabric, campaign.responses, hardware=campaign.hardware)
    else:
        from testbed.node.kernel import programs  # it needs Linux

        deployment = Deployment(fabric, campaign.responses, programs.unavailable())
    deployment = replace(deployment, own_timers=campaign.own_timers)
    detectors = {}
    for index, written in enumerate(campaign.detectors):
        with at_field("detectors", index):
            detectors[written.name] = written.configure(deployment)
    return detectors


def numbered(trial: Trial, number: int, of: int) -> Trial:
    """The trial with its name, which begins with its number, padded to the width of `of`."""
    words = (trial.scenario, trial.detector, trial.response, f"s{trial.seed}")
    return replace(trial, name="-".join([f"{number:0{len(str(of))}}", *map(slug, words)]))


def slug(name: str) -> str:
    """A user's name, made safe as part of a file's."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", name)[:40].strip("-") or "x"


def _schedules(
    campaign: Campaign, fabric: Fabric, jobs: tuple[PlacedJob, ...], stall_limit_ns: int
) -> dict[tuple[int, str], Schedule]:
    trainers = tuple(host for job in jobs for host in job.trainers)
    scheduler = Scheduler(fabric, campaign.duration, stall_limit_ns, trainers, campaign.own_timers)
    schedules, total = {}, 0
    for seed, (scenario, sources) in product(campaign.seeds, campaign.faults_by_scenario.items()):
        with at_field(*campaign.path_to_faults(scenario)):
            schedules[seed, scenario] = scheduler.schedule(sources, seed)
            total += len(schedules[seed, scenario])
            if total > limits.SCHEDULED_FAULTS:
                raise FieldError(f"past the limit of {limits.SCHEDULED_FAULTS:,} faults in all")
    return schedules
