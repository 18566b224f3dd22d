"""Background flows: other tenants' TCP. It fills queues, and leaves every link healthy."""

from testbed.errors import FieldError, at_field
from testbed.fabric.graph import Fabric
from testbed.fabric.placement import check_host, check_hosts
from testbed.fabric.routes import Router
from testbed.faults.actions import Burst, SendFlows
from testbed.faults.fault import Fault
from testbed.spec import limits
from testbed.spec.congestion import Elephant, Incast


def background(source: Elephant | Incast, fabric: Fabric) -> Fault:
    """The fault that `source` repeats, without its times. Its links are all that it may take."""
    with at_field("to"):
        check_host(source.to, fabric)
    _check_rail(source.to, source.rail, fabric)
    senders = _senders(source, fabric)
    if (flows := len(senders) * source.flows) > limits.BACKGROUND_FLOWS:
        raise FieldError(
            f"{flows:,} flows are past the limit of {limits.BACKGROUND_FLOWS}", "flows"
        )
    frames_per_s = fabric.ports[source.to][source.rail].link.rate_bps // (8 * fabric.mtu)
    if frames_per_s > limits.SATURATING_FRAMES:
        raise FieldError(
            f"its link takes {frames_per_s:,} frames a second, past the limit of "
            f"{limits.SATURATING_FRAMES:,}; lower topology.rate",
            "to",
        )
    router = Router(fabric)
    address = router.addresses.of(source.to, source.rail)
    links = dict.fromkeys(p.link.name for sender in senders for p in router.spread(sender, address))
    burst = Burst(source.size, source.interval) if isinstance(source, Incast) else None
    action = SendFlows(senders * source.flows, source.to, source.rail, burst)
    origin = f"{len(senders)} hosts" if senders[1:] else senders[0]
    target = f"{origin} to {source.to}, rail {source.rail}"
    return Fault(source.kind, target, None, action=action, group=tuple(links))


def _senders(source: Elephant | Incast, fabric: Fabric) -> tuple[str, ...]:
    with at_field("from"):
        if isinstance(source, Elephant):
            check_host(source.sender, fabric)
            senders: tuple[str, ...] = (source.sender,)
        else:
            check_hosts(source.senders or (), fabric)
            on_rail = (host for host in fabric.hosts if source.rail < fabric.rails_of(host))
            senders = source.senders or tuple(host for host in on_rail if host != source.to)
        if source.to in senders:
            raise FieldError(f"{source.to} cannot send to itself")
    if not senders:
        raise FieldError(f"no other host has rail {source.rail}", "rail")
    for sender in senders:
        _check_rail(sender, source.rail, fabric)
    return senders


def _check_rail(host: str, rail: int, fabric: Fabric) -> None:
    if rail >= fabric.rails_of(host):
        raise FieldError(f"{host}'s last rail is {fabric.rails_of(host) - 1}", "rail")
