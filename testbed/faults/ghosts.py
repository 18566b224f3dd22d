"""Faults beyond one link, and faults that leave every link detector content."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from testbed.errors import FieldError, at_field, quote
from testbed.fabric.graph import Fabric, Link, Port
from testbed.fabric.rails import cabled_rails
from testbed.faults.actions import DropFlows, DropOversize, Restart, SwapCables
from testbed.faults.fault import Fault
from testbed.faults.targets import link_names
from testbed.spec import ghosts as spec
from testbed.spec.limits import FLOW_CLASSES
from testbed.spec.units import TIME


def ghostly(source: spec.FabricFault, fabric: Fabric) -> Fault:
    """The fault that `source` repeats, without its times."""
    match source:
        case spec.BlackHole():
            return _black_hole(source, fabric)
        case spec.MtuMismatch():
            _port(fabric, source.link, "link")
            if source.mtu >= fabric.mtu:
                raise FieldError(f"must be below the topology's mtu of {fabric.mtu}", "mtu")
            return Fault("mtu", source.link, "rx", action=DropOversize(source.mtu))
        case spec.Swap():
            if _port(fabric, source.link, "link").link is _port(fabric, source.other, "with").link:
                raise FieldError("this is the same cable; name another", "with")
            names = (source.link, source.other)
            return Fault("swap", " with ".join(names), None, action=SwapCables(), group=names)
        case spec.Reboot():
            _check_switch(fabric, source.node)
            return Fault("reboot", source.node, whole_node=True, action=Restart())
        case spec.Partition():
            ports = list(_leaving(source.nodes, fabric))
            return _together("partition", " ".join(source.nodes), source.mode, ports)
        case spec.Group():
            target, ports = _group(source, fabric)
            return _together("group", target, source.mode, ports)


def unprogrammed(reboot: Fault, for_ns: int, fabric: Fabric) -> Fault:
    """The black hole that a switch is, from when its links work until it has routes."""
    at_ns = reboot.at_ns + (reboot.duration_ns or 0) + reboot.training_ns(fabric)
    return Fault("blackhole", reboot.target, "tx", at_ns, for_ns, True, action=DropFlows())


def check_swaps(faults: Iterable[Fault], fabric: Fabric) -> None:
    """`faults` are in order of onset."""
    by_link: dict[Link, list[Fault]] = defaultdict(list)
    for fault in faults:
        for port in fault.ports(fabric) if isinstance(fault.action, SwapCables) else ():
            by_link[port.link].append(fault)
    for link, swaps in by_link.items():
        for one, after in pairwise(swaps):
            if after.at_ns < one.end_ns:
                when = TIME.show(after.at_ns)
                raise FieldError(f"{link.name} is still swapped at {when}; end that swap first")


def _black_hole(source: spec.BlackHole, fabric: Fabric) -> Fault:
    sift = DropFlows(round(source.flows * FLOW_CLASSES))
    if source.node is not None:
        _check_switch(fabric, source.node)
        return Fault("blackhole", source.node, "tx", whole_node=True, action=sift)
    _port(fabric, source.link or "", "link")
    return Fault("blackhole", source.link or "", source.direction, action=sift)


def _leaving(nodes: tuple[str, ...], fabric: Fabric) -> Iterator[Port]:
    for index, name in enumerate(nodes):
        with at_field("nodes", index):
            fabric.node(name)
    if set(nodes) == fabric.nodes.keys():
        raise FieldError("that is every node, so no link is cut; name one side", "nodes")
    return (port for name in nodes for port in fabric.ports[name] if port.neighbour not in nodes)


def _group(source: spec.Group, fabric: Fabric) -> tuple[str, list[Port]]:
    if source.rail is not None:
        if fabric.is_mesh or source.rail >= fabric.nics:
            has = "no rails" if fabric.is_mesh else f"rails 0 to {fabric.nics - 1}"
            raise FieldError(f"this topology has {has}", "rail")
        ports = [port for host in fabric.hosts for port in fabric.ports[host]]
        nics = {port_id: n // fabric.ports_per_nic for port_id, n in cabled_rails(fabric).items()}
        on_rail = [port for port in ports if nics.get(port.id) == source.rail]
        return f"rail {source.rail}", on_rail
    if source.node is not None:
        with at_field("node"):
            fabric.node(source.node)
        names = source.ports or ()
        ports = [_port(fabric, f"{source.node}:{n}", "ports", i) for i, n in enumerate(names)]
        return f"{source.node}:{','.join(names)}", ports
    wanted = source.links or ""
    with at_field("links"):
        ports = [fabric.port(name) for name in link_names(wanted, fabric)]
    return wanted if isinstance(wanted, str) else " ".join(wanted), ports


def _together(kind: str, target: str, mode: str, ports: list[Port]) -> Fault:
    once = {port.link: f"{port.node}:{port.name}" for port in ports}
    return Fault(kind, target, mode, group=tuple(once.values()))


def _port(fabric: Fabric, name: str, *field: str | int) -> Port:
    with at_field(*field):
        return fabric.port(name)


def _check_switch(fabric: Fabric, name: str) -> None:
    with at_field("node"):
        if fabric.node(name).role == "host":
            raise FieldError(f"{quote(name)} is a host, and this is a fault of a switch")
