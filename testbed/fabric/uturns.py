"""Routes for a packet that a neighbour sends back before the switch has learnt of the failure.

A Clos has no triangles, so the detour round a dead link starts with a step backwards. A packet
has made such a U-turn if it arrives on a port that this switch would use to forward it.
The switch cannot tell where, so it avoids both that port and the destination's own NIC.

Nodes that share a view never send a packet back, so these routes change nothing once views agree.
A mesh needs none: a common neighbour is no further from any destination than the end that turns to
it, so its shortest paths do not lead back.

Where a block's members all have the same detour, one route covers them. A member that the main
table routes otherwise, and not by that port, then gets a copy of its route from there.
"""

from collections import defaultdict
from typing import NamedTuple

from testbed.fabric.addresses import Block, Prefix, rail_prefix
from testbed.fabric.graph import Port
from testbed.fabric.routes import HEALTHY, Dead, Hops, Route, Router, Table


class _UTurn(NamedTuple):
    port: Port
    """The packet's ingress port."""
    prefix: Prefix
    """An address, or a whole block."""
    block: Prefix
    rail: Prefix
    route: Route


class UTurns:
    def __init__(self, router: Router, node: str) -> None:
        blocks = [] if router.fabric.is_host(node) else router.addresses.blocks
        self._turns = [turn for block in blocks for turn in _detours(router, node, block)]
        self._block_of = {Prefix(it): b.prefix for b in blocks for it in b.members.values()}
        self._ends = router.fabric.ends
        self.ports = list(dict.fromkeys(turn.port for turn in self._turns))

    def routes_while_dead(self, dead: Dead, table: Table) -> dict[Port, Table]:
        """By ingress port, the U-turn routes that override `table` while `dead` is down."""
        tables: dict[Port, Table] = {port: {} for port in self.ports}
        cut = {port for link in dead for port in self._ends(link)}
        routed_apart: dict[Prefix, list[Prefix]] = defaultdict(list)
        for address in table.keys() & self._block_of.keys():
            routed_apart[self._block_of[address]].append(address)
        for port, prefix, block, rail, detour in self._turns:
            if not cut.isdisjoint(detour.hops):
                detour = Route(tuple(hop for hop in detour.hops if hop not in cut), source=None)
            if not detour.hops:
                continue
            usual = table.get(prefix) or table.get(block) or table.get(rail)
            if turns := usual is not None and port in usual.hops:
                tables[port][prefix] = detour
            for address in routed_apart.get(prefix, ()):
                if turns != (port in table[address].hops):
                    tables[port][address] = table[address] if turns else detour
        return tables


def _detours(router: Router, switch: str, block: Block) -> list[_UTurn]:
    by_port: dict[Port, dict[Prefix, Hops]] = defaultdict(dict)
    for host, address in block.members.items():
        for port in router.hops(switch, host, block.rail, HEALTHY):
            if hops := _detour(router, port, host, block.rail):
                by_port[port][Prefix(address)] = hops
    for port, detours in by_port.items():
        if len(detours) == len(block.members) and len(same := set(detours.values())) == 1:
            by_port[port] = {block.prefix: same.pop()}
    return [
        _UTurn(port, prefix, block.prefix, rail_prefix(block.rail), Route(hops, source=None))
        for port, detours in by_port.items()
        for prefix, hops in detours.items()
    ]


def _detour(router: Router, port: Port, host: str, rail: int | None) -> Hops:
    """The way on for a packet that has come back by `port`. A host sends none back."""
    if not router.fabric.forwards(port.neighbour):
        return ()
    own_nic = [] if rail is None else [router.fabric.ports[host][rail].link]
    for suspects in ([port.link, *own_nic], [port.link]):
        if hops := router.hops(port.node, host, rail, frozenset(suspects)):
            return hops
    return ()
