"""Fabrics as objects, and as Mininet's topologies. Those need the `mininet` extra."""

import warnings
from collections.abc import Mapping
from typing import Any

from testbed.fabric.generators import generate
from testbed.fabric.graph import Fabric
from testbed.fabric.mininet import from_topo
from testbed.fabric.physical import equip
from testbed.lab.topo import left_out, to_topo
from testbed.spec.load import load_topology
from testbed.spec.topology import Cabled
from testbed.spec.written import Written, as_reference, as_settings


def load_fabric(topology: Written, settings: Mapping[str, Any] | None = None) -> Fabric:
    return generate(load_topology(as_reference(topology), as_settings(settings)))


def to_mininet(topology: Written | Fabric) -> Any:
    """A `Topo` of Linux routers, for `Mininet(topo, controller=None)`."""
    fabric = topology if isinstance(topology, Fabric) else load_fabric(topology)
    for what in left_out(fabric):
        warnings.warn(f"left out: {what}", stacklevel=2)
    return to_topo(fabric)


def from_mininet(topo: Any) -> Fabric:
    """A `Topo`'s cabling, for `open_lab` or `run`."""
    return equip(from_topo(topo, Cabled()), Cabled())
