"""Refuses, by name and before any trial, what the simulator does not model or could not finish."""

from collections.abc import Iterable, Sequence

from testbed.detect.machine import Detector
from testbed.errors import FieldError, at_field
from testbed.fabric.graph import Fabric
from testbed.faults.actions import Fatal, Impair
from testbed.faults.fault import Fault
from testbed.sim.injector import is_simulated
from testbed.sim.sessions import memory_ns
from testbed.spec import limits
from testbed.spec.campaign import Campaign
from testbed.spec.workload import NoWorkload, Shared, SingleJob

_NOT_SIMULATED = {
    "stream": "a UDP stream",
    "capture": "frames to capture",
    "clocks": "clock probes",
    "remedies": "the monitoring that remedies act on",
}
_ADVICE = "leave it out, or use a live lab"


def check_campaign(campaign: Campaign) -> None:
    check_network(campaign)
    for key, what in _NOT_SIMULATED.items():
        if getattr(campaign, key):
            raise FieldError(f"the simulator does not model {what}; {_ADVICE}", key)
    if campaign.telemetry.is_on and campaign.telemetry != type(campaign.telemetry)():
        raise FieldError(f"the simulator does not model telemetry; {_ADVICE}", "telemetry")


def check_network(campaign: Campaign) -> None:
    """Check the keys that would change what a job meets, as opposed to what is observed."""
    workload, topology = campaign.workload, campaign.topology
    if not isinstance(workload, SingleJob | Shared | NoWorkload):
        message = f"the simulator does not model the workload {workload.kind}"
        raise FieldError(f"{message}; use a collective, or a live lab", "workload", "kind")
    for name, job in workload.jobs.items():
        if job.engine != "roce":
            with at_field("workload", *(("jobs", name) if isinstance(workload, Shared) else ())):
                message = f"the simulator does not model the engine {job.engine}"
                raise FieldError(f"{message}; use roce, or a live lab", "engine")
    ports = {("ports", name): settings for name, settings in (topology.ports or {}).items()}
    for path, settings in [((), topology), *ports.items()]:
        for key in ("queue", "ecn"):
            if getattr(settings, key) not in (None, "off"):
                message = f"the simulator does not model queues; {_ADVICE}"
                raise FieldError(message, "topology", *path, key)


def check_schedule(faults: Sequence[Fault], fabric: Fabric) -> None:
    for fault in faults:
        if not is_simulated(fault):
            raise FieldError(f"the simulator does not model the fault {fault.kind}; {_ADVICE}")
    links, nodes = sum(len(fault.ports(fabric)) for fault in faults), len(fabric.nodes)
    if links * nodes > limits.SIMULATED_NEWS:
        raise FieldError(
            f"faults on {links:,} links, of which {nodes:,} nodes hear, are past the simulator's "
            f"limit of {limits.SIMULATED_NEWS // nodes:,} on this fabric"
        )


def check_rounds(
    detector: Detector, faults: Iterable[Fault], fabric: Fabric, duration_ns: int
) -> None:
    """A lossy link's rounds cannot be skipped, and nor can any of some detectors'."""
    if memory_ns(detector) is None:
        link_ns, which = len(fabric.links) * duration_ns, "none of which can be skipped"
    else:
        lossy = (fault for fault in faults if _loses_some_frames(fault))
        link_ns = sum(int(min(fault.end_ns, duration_ns)) - fault.at_ns for fault in lossy)
        which = "on links that lose frames"
    if (
        detector.interval_ns
        and (rounds := link_ns // detector.interval_ns) > limits.SIMULATED_ROUNDS
    ):
        raise FieldError(
            f"{rounds:,} rounds, {which}, are past the simulator's limit of "
            f"{limits.SIMULATED_ROUNDS:,}; lengthen the interval, or shorten the trial"
        )


def estimate_s(fabric: Fabric, faults: int) -> float:
    """Roughly how long a trial takes to simulate and analyse."""
    return (0.03 + len(fabric.links) / 4000) * (1 + faults / 25) + faults / 50


def _loses_some_frames(fault: Fault) -> bool:
    if not isinstance(fault.action, Impair) or isinstance(fault.action, Fatal):
        return False
    return any(it.loss or it.codeword_loss or it.bursts.begin for _, it in fault.action.levels)
