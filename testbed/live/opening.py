"""Brings a live lab up, with its detector armed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from testbed.campaign import doctor
from testbed.campaign.plan import make_plan
from testbed.fabric.graph import Fabric
from testbed.lab import client, directory
from testbed.lab.backends import Choice, Kind
from testbed.lab.kernel.fib import Tcp
from testbed.live.lab import About, Lab
from testbed.node.station import NodeSettings
from testbed.spec import limits
from testbed.spec.load import load_lab
from testbed.spec.written import Written, as_reference, as_settings

_ARMED_WITHIN_S = 120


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
) -> Iterator[Lab]:
    """Nothing of the lab outlives the block, or this process.

    `settings` change the topology, as in `{"hosts": 8}`. `image` is for the docker backend.
    """
    fabric = topology if isinstance(topology, Fabric) else None
    reference = "rail" if isinstance(topology, Fabric) else as_reference(topology)
    file = load_lab(reference, str(as_reference(detector)), response, as_settings(settings))
    (written,), workload = file.campaign.detectors, file.campaign.workload
    idle = written.kind == "none"  # its nodes would never learn anything, so need no agents
    plan = make_plan(file, fabric, limits.IDLE_LINKS if idle else limits.EMULATED_LINKS)
    doctor.require_detectors(plan)
    tcp, address = Tcp(workload.rto_min, workload.congestion_control), directory.new_address(name)
    with client.open_lab(plan.fabric, tcp, Choice(backend, image), address) as lab:
        chosen = plan.detectors[written.name]
        if not idle:
            agents = NodeSettings(chosen, response, seed=1)
            lab.launch("agents", "testbed.node.daemon", agents, acts_for_nodes=True)
            lab.mechanisms |= lab.wait_ready("agents", _ARMED_WITHIN_S)
        mechanisms = lab.mechanisms | {key: str(value) for key, value in chosen.mechanisms.items()}
        about = About(plan.fabric, written.name, response, workload.stall_limit, mechanisms)
        lab.introduce(about)
        yield Lab(lab, about)
