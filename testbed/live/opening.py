"""Brings a live lab up, with its detector armed, and its telemetry running if that is asked for."""

import pickle
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from testbed.campaign import agents, convergence, doctor, trial_result
from testbed.campaign.monitoring import COLLECTOR
from testbed.campaign.plan import make_plan
from testbed.errors import MachineError
from testbed.exporter import serving
from testbed.exporter.journal_tail import JournalTail
from testbed.fabric.graph import Fabric
from testbed.journal import Optics
from testbed.lab import client, directory
from testbed.live.lab import Lab, LabMetadata
from testbed.monitor.collector import CollectorSettings
from testbed.spec import limits
from testbed.spec.backends import BackendChoice, Kind
from testbed.spec.load import load_lab
from testbed.spec.units import S
from testbed.spec.written import Written, as_reference, as_settings

_ARMED_WITHIN_S, _POLL_S = 120, 0.01
# The journal stays in memory for hours, and at this pace it grows by under 50 MB in each.
_MIN_INTERVAL_NS, _READINGS_PER_S = 2 * S, 20


class OpenedLab(Lab):
    """A live lab that this process opened, with the URL of its metrics if it serves any."""

    def __init__(
        self,
        lab: client.LabClient,
        metadata: LabMetadata,
        metrics_url: str | None,
        notes: list[str],
    ) -> None:
        super().__init__(lab, metadata)
        self.metrics_url = metrics_url
        self.notes = notes
        """How a user's routing configurations were fitted to the fabric."""


@contextmanager
def open_lab(
    topology: Written | Fabric = "rail-4x4",
    *,
    detector: Written = "none",
    response: str = "reroute",
    settings: Mapping[str, Any] | None = None,
    backend: Kind = "netns",
    image: str | None = None,
    name: str | None = None,
    metrics: int | str | None = None,
    must_converge: bool = True,
) -> Iterator[OpenedLab]:
    """Bring a lab up. Nothing of it outlives the block, or this process.

    `settings` change the topology, as in `{"hosts": 8}`. `image` is for the docker backend.
    `metrics` is a port, or `HOST:PORT`, at which Prometheus can scrape the lab. Without
    `must_converge`, routing that does not converge is only noted, so that it can be looked into.
    """
    fabric = topology if isinstance(topology, Fabric) else None
    reference = "rail" if isinstance(topology, Fabric) else as_reference(topology)
    file = load_lab(reference, str(as_reference(detector)), response, as_settings(settings))
    (declared,), workload = file.campaign.detectors, file.campaign.workload
    idle = not declared.needs_agents
    max_links = limits.IDLE_LINKS if idle and metrics is None else limits.EMULATED_LINKS
    plan = make_plan(file, fabric, max_links)
    doctor.require_detectors(plan)
    address, header = directory.new_address(name), trial_result.header(plan, plan.trials[0], 0)
    configured, fabric = plan.detectors[declared.name], plan.fabric_under(declared.name)
    with ExitStack() as stack:
        endpoint = stack.enter_context(serving(metrics))
        lab = stack.enter_context(
            client.open_lab(fabric, plan.transport, BackendChoice(backend, image), address)
        )
        if not idle:
            lab.mechanisms |= agents.arm(lab, configured, response)
        notes = plan.routing_notes
        try:
            if configured.owns_routes:
                convergence.check(plan, header, lab.events())
        except MachineError as error:
            if must_converge:
                raise
            notes.append(f"Warning: {error}")
        lab.watch_ports(has_agents=not idle)
        if endpoint:
            interval_ns = _start_telemetry(lab, plan.fabric)
            label = directory.name_of(address)
            stack.enter_context(endpoint.following(label, lab.peek, interval_ns, {}))
        mechanisms = lab.mechanisms | {
            key: str(value) for key, value in configured.mechanisms.items()
        }
        metadata = LabMetadata(
            fabric,
            declared.name,
            response,
            workload.stall_limit_ns,
            mechanisms,
            header if configured.owns_routes else None,
        )
        lab.set_metadata(pickle.dumps(metadata))
        yield OpenedLab(lab, metadata, endpoint.url if endpoint else None, notes)


def _start_telemetry(lab: client.OwnedLab, fabric: Fabric) -> int:
    """Start the collector, and return its interval.

    This waits until every port has been read once. That reading is a module's day-one baseline, so
    no fault may come before it.
    """
    interval_ns = max(_MIN_INTERVAL_NS, 2 * len(fabric.links) * S // _READINGS_PER_S)
    lab.launch("telemetry", COLLECTOR, CollectorSettings(interval_ns), acts_for_nodes=True)
    lab.mechanisms |= lab.wait_ready("telemetry", _ARMED_WITHIN_S)
    tail, unread = JournalTail(lab.peek), 2 * len(fabric.links)
    deadline = time.monotonic() + _ARMED_WITHIN_S
    while (unread := unread - sum(isinstance(event, Optics) for event in tail.new_events())) > 0:
        if time.monotonic() > deadline:
            lab.stop("telemetry")  # which raises the cause, if it has failed
            raise MachineError("the lab's ports were never read")
        time.sleep(_POLL_S)
    return interval_ns
