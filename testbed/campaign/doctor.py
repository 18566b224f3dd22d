"""Finds out by trying what this machine can do, for `testbed doctor` and before every run."""

import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import get_args

from testbed.campaign.plan import Plan
from testbed.dataplane import ecn
from testbed.dataplane.backends import selection
from testbed.detect.machine import Suite
from testbed.errors import MachineError, quote
from testbed.fabric.generators import generate
from testbed.faults.fault import Fault
from testbed.faults.queues import needs_marking
from testbed.inject.impair import mechanisms
from testbed.jobs import requirements
from testbed.lab.client import open_lab
from testbed.linux import priority
from testbed.node.kernel import programs
from testbed.node.routing_daemons import installed
from testbed.runtime.mechanisms import Mechanisms
from testbed.spec.backends import NETNS, BackendChoice
from testbed.spec.engines import ENGINES
from testbed.spec.topology import Rail
from testbed.transport.selection import TRANSPORTS


@dataclass(frozen=True)
class Check:
    """One row of `testbed doctor`. If it is not `ok`, `detail` says how to put that right."""

    name: str
    ok: bool
    detail: str
    required: bool = False


def examine() -> list[Check]:
    machine = f"{platform.system()} {platform.release()}, {os.cpu_count()} cores"
    checks = [Check("machine", platform.system() == "Linux", machine, required=True)]
    try:
        used, lacks = _try_a_lab()
    except MachineError as error:
        checks.append(Check("lab", False, str(error), required=True))
    else:
        detail = f"{used['privileges']}; {used['cable']}; {used['shaping']}; ECMP by {used['ecmp']}"
        checks += [Check("lab", True, detail, required=True), _real_time()]
        no_kernel = programs.unavailable()
        detail = f"{no_kernel}; the token runs in user space" if no_kernel else "tc-BPF"
        checks.append(Check("kernel runtime", no_kernel is None, detail))
        checks += _impairments(lacks)
        no_marks = ecn.unavailable()
        checks.append(Check("ECN marking", no_marks is None, no_marks or ecn.MECHANISM))
        for transport in TRANSPORTS:
            checks += [Check(name, True, has) for name, has in transport.capabilities().items()]
    for name, engine in ENGINES.items():
        lack = requirements.missing(engine)
        checks.append(Check(f"engine {name}", lack is None, lack or "ready"))
    for suite in get_args(Suite):
        lack = installed.missing(suite)
        checks.append(Check(f"daemons {suite}", lack is None, lack or installed.version(suite)))
    for choice in (BackendChoice("mininet"), BackendChoice("docker")):
        lack = selection.missing(choice)
        checks.append(Check(f"backend {choice.kind}", lack is None, lack or "ready"))
    return checks


def require(plans: Sequence[Plan], backend: BackendChoice = NETNS) -> None:
    """Refuse a campaign if, at any point of its sweep, it needs what this machine lacks."""
    jobs = [job.settings for plan in plans for job in plan.jobs]
    for name, runner in {job.engine: job.runner for job in jobs}.items():
        if lack := requirements.missing(runner):
            raise MachineError(f"the {name} engine cannot run: {lack}")
    for job in jobs:
        if job.command and (lack := requirements.missing_command(job.command)):
            raise MachineError(f"the workload's command cannot run: {lack}")
    for plan in plans:
        require_detectors(plan)
    _, lacks = _try_a_lab(backend)
    for plan in plans:
        _require_mechanisms(plan, lacks)


def _require_mechanisms(plan: Plan, lacks: mechanisms.Lacks) -> None:
    schedules = {(trial.scenario, trial.seed): trial.schedule for trial in plan.trials}
    for schedule in schedules.values():
        mechanisms.require(plan.fabric, schedule, lacks)
    if needs_marking(plan.fabric, chain.from_iterable(schedules.values())):
        ecn.require()
    plan.transport.require()


def require_detectors(plan: Plan) -> None:
    in_kernel = any(detector.in_kernel for detector in plan.detectors.values())
    if in_kernel and (lack := programs.unavailable()):
        raise MachineError(f"the kernel runtime cannot run: {lack}; or set runtime: user")
    for name, detector in plan.detectors.items():
        if detector.daemons and (lack := installed.missing(detector.daemons.suite)):
            raise MachineError(f"{quote(name)} needs {detector.daemons.suite.upper()}, but {lack}")


def _try_a_lab(backend: BackendChoice = NETNS) -> tuple[Mechanisms, mechanisms.Lacks]:
    with open_lab(generate(Rail(hosts=2, rails=1, spines=0)), backend=backend) as lab:
        lab.inject(Fault("fail", "h0:rail0", "silent", id=0))
        lab.inject(Fault("fail", "h0:rail0", "carrier", id=1))
        return lab.mechanisms, lab.check_impairment_mechanisms()


def _impairments(lacks: mechanisms.Lacks) -> list[Check]:
    kinds_by_mechanism: dict[str, list[str]] = {}
    for kind, chosen in mechanisms.choose(lacks).items():
        kinds_by_mechanism.setdefault(chosen, []).append(kind)
    uses = [f"{', '.join(kinds)} by {chosen}" for chosen, kinds in kinds_by_mechanism.items()]
    no_delay = lacks["netem"] and lacks["relay"]
    detail = "; ".join(filter(None, [*uses, "slow by htb", no_delay]))
    netem = Check("netem", not lacks["netem"], lacks["netem"] or "ready")
    return [netem, Check("impairments", not no_delay, detail)]


def _real_time() -> Check:
    with priority.real_time(priority.INJECTOR) as granted:
        advice = "none, so on a busy machine faults may be late; it needs two cores, and sudo"
        return Check("real-time priority", granted, "granted" if granted else advice)
