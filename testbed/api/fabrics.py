"""Loading, exporting and drawing fabrics. Converting to and from Mininet needs that extra."""

import warnings
from collections.abc import Mapping
from typing import Any

from testbed.dataplane.mininet_topo import left_out, to_topo
from testbed.errors import InputError, did_you_mean, quote
from testbed.fabric.cost import Prices
from testbed.fabric.exporters import EXPORTERS
from testbed.fabric.generators import generate
from testbed.fabric.graph import Fabric
from testbed.fabric.mininet import from_topo
from testbed.fabric.physical import apply_physical_layer
from testbed.fabric.rails import rail_violations
from testbed.fabric.risk import assess
from testbed.report.diagram import svg
from testbed.spec.load import load_topology
from testbed.spec.topology import RatedTopology
from testbed.spec.written import Written, as_reference, as_settings


def load_fabric(topology: Written, settings: Mapping[str, Any] | None = None) -> Fabric:
    """The fabric that a topology describes. `settings` change it, as in `{"hosts": 8}`."""
    return generate(load_topology(as_reference(topology), as_settings(settings)))


def export_fabric(topology: Written | Fabric, form: str) -> str:
    """The text of a `containerlab`, `dot`, `graphml` or `csv` file."""
    if form not in EXPORTERS:
        raise InputError(f"there is no format {quote(form)}; {did_you_mean(form, EXPORTERS)}")
    return EXPORTERS[form](_as_fabric(topology))


def draw_fabric(topology: Written | Fabric) -> str:
    """A diagram of the fabric, as the text of an SVG file."""
    fabric = _as_fabric(topology)
    labels = {name: (str(node.role), node.pod, node.rail) for name, node in fabric.nodes.items()}
    pairs = {link: (link.ends[0].node, link.ends[1].node) for link in fabric.links}
    hosts, cables = len(fabric.hosts), len(pairs)
    title = f"Hosts: {hosts:,}. Switches: {len(labels) - hosts:,}. Cables: {cables:,}."
    return svg(
        title, labels, list(pairs.values()), {pairs[link] for link, _ in rail_violations(fabric)}
    )


def fabric_risk(topology: Written | Fabric) -> dict[str, Any]:
    """What `testbed topo risk --json` prints."""
    return assess(_as_fabric(topology), Prices())


def to_mininet(topology: Written | Fabric) -> Any:
    """A `Topo` of Linux routers, for `Mininet(topo, controller=None)`."""
    fabric = _as_fabric(topology)
    for what in left_out(fabric):
        warnings.warn(f"left out: {what}", stacklevel=2)
    return to_topo(fabric)


def from_mininet(topo: Any) -> Fabric:
    """The fabric that has a Mininet `Topo`'s cabling, for `open_lab` or `run`."""
    return apply_physical_layer(from_topo(topo, RatedTopology()), RatedTopology())


def _as_fabric(topology: Written | Fabric) -> Fabric:
    return topology if isinstance(topology, Fabric) else load_fabric(topology)
