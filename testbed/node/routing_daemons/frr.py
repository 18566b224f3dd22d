"""FRR's configuration for one node: BFD, eBGP or both on each port, and zebra if they need it."""

import re
from collections.abc import Iterable, Iterator

from testbed.detect.machine import Bfd, RoutingDaemons
from testbed.fabric.addresses import dotted, link_address
from testbed.fabric.graph import Fabric, Port
from testbed.fabric.routes import Router
from testbed.node.routing_daemons import rail_policy
from testbed.node.routing_daemons.process import Invocation

_ARGUMENTS = ("-f", "-P0", "-uroot", "-groot", "-Fdatacenter", "--log=stdout", "--log-level=debug")
_BFD_CHANGE = re.compile(r"state-change: \[.*?peer:(?P<peer>[\d.]+).*\] \w+ -> (?P<up>up)?")
_BGP_CHANGE = re.compile(r"%ADJCHANGE: neighbor (?P<peer>[\d.]+).* in vrf \S+ (?:(?P<up>Up)|Down)")
_FIRST_ASN = 4_200_000_000


def invocations(daemons: RoutingDaemons, router: Router, node: str) -> Iterator[Invocation]:
    """The node's daemons, in the order in which to start them."""
    fabric = router.fabric
    has_zebra = bool(daemons.owns_routes or (daemons.bfd and daemons.bgp_hold_s))
    if has_zebra:
        config = _text(rail_policy.sources(router, node))
        yield Invocation("zebra", config, _ARGUMENTS, opens="frr/zserv.api")
    if daemons.bfd:
        peers = [] if daemons.bgp_hold_s else fabric.ports[node]  # bgpd makes its own sessions
        yield Invocation("bfdd", _text(_bfdd(daemons.bfd, peers)), _ARGUMENTS, _BFD_CHANGE)
    if daemons.bgp_hold_s:
        lines = list(_bgpd(daemons.bgp_hold_s, bool(daemons.bfd), fabric, node))
        if daemons.owns_routes:
            lines += rail_policy.advertisements(router, node, _asn(fabric, node))
        arguments = _ARGUMENTS if has_zebra else (*_ARGUMENTS, "--no_zebra")
        yield Invocation("bgpd", _text(lines), arguments, _BGP_CHANGE)


def _bfdd(bfd: Bfd, ports: list[Port]) -> Iterator[str]:
    yield "no service cputime-stats"
    yield "debug bfd peer"
    yield "bfd"
    yield " profile link"
    yield f"  detect-multiplier {bfd.multiplier}"
    yield f"  receive-interval {bfd.interval_ns // 10**6}"
    yield f"  transmit-interval {bfd.interval_ns // 10**6}"
    for port in ports:
        yield f" peer {_address(port.id ^ 1)} local-address {_address(port.id)}"
        yield "  profile link"


def _bgpd(hold_s: int, with_bfd: bool, fabric: Fabric, node: str) -> Iterator[str]:
    yield f"router bgp {_asn(fabric, node)}"
    yield f" bgp router-id {_address(fabric.ports[node][0].id)}"
    yield " bgp log-neighbor-changes"
    yield " bgp bestpath as-path multipath-relax"
    yield " coalesce-time 0"
    yield " no bgp network import-check"
    yield f" timers bgp {hold_s // 3} {hold_s}"
    for port in fabric.ports[node]:
        neighbour = f" neighbor {_address(port.id ^ 1)}"
        yield f"{neighbour} remote-as external"
        yield f"{neighbour} timers connect 1"
        if with_bfd:
            yield f"{neighbour} bfd"
            yield f"{neighbour} bfd profile link"


def _asn(fabric: Fabric, node: str) -> int:
    """A node's AS number. Top-tier spines share one (RFC 7938), so no path goes up twice."""
    ports = fabric.ports[node]
    roles = {fabric.nodes[port.neighbour].role for port in ports}
    shared = fabric.nodes[node].role == "spine" and roles == {"leaf"}
    return _FIRST_ASN if shared else _FIRST_ASN + 1 + ports[0].id


def _address(port_id: int) -> str:
    return dotted(link_address(port_id))


def _text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
