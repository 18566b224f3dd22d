"""Routes for a packet that a neighbour sends back before the switch has learnt of the failure.

A Clos has no triangles, so the detour round a dead link starts with a step backwards. A packet
has made such a U-turn if it arrives on a port that this switch would use to forward it.
The switch cannot tell where, so it avoids both that port and the destination's own NIC.

Nodes that share a view never send a packet back, so these routes change nothing once views agree.
A mesh needs none: a common neighbour is no further from any destination than the end that turns to
it, so its shortest paths do not lead back.
"""

from collections.abc import Iterator
from typing import NamedTuple

from testbed.fabric.addresses import Prefix, rail_prefix
from testbed.fabric.graph import Port
from testbed.fabric.routes import Dead, Route, Router, Table

_HEALTHY: Dead = frozenset()


class _UTurn(NamedTuple):
    port: Port
    """The packet's ingress port."""
    address: Prefix
    block: Prefix
    rail: Prefix
    route: Route


class UTurns:
    def __init__(self, router: Router, node: str) -> None:
        self._turns = [] if router.fabric.is_host(node) else list(_detours(router, node))
        self._ends = router.fabric.ends
        self.ports = list(dict.fromkeys(turn.port for turn in self._turns))

    def routes_while_dead(self, dead: Dead, table: Table) -> dict[Port, Table]:
        """By ingress port, the U-turn routes that override `table` while `dead` is down."""
        tables: dict[Port, Table] = {port: {} for port in self.ports}
        cut = {port for link in dead for port in self._ends(link)}
        for port, address, block, rail, route in self._turns:
            if port not in (table.get(address) or table.get(block) or table[rail]).hops:
                continue
            if cut.isdisjoint(route.hops):
                tables[port][address] = route
            elif hops := tuple(hop for hop in route.hops if hop not in cut):
                tables[port][address] = Route(hops, source=None)
        return tables


def _detours(router: Router, switch: str) -> Iterator[_UTurn]:
    fabric = router.fabric
    for block in router.addresses.blocks:
        for host, address in block.members.items():
            own_nic = [] if block.rail is None else [fabric.ports[host][block.rail].link]
            for port in router.hops(switch, host, block.rail, _HEALTHY):
                if not fabric.forwards(port.neighbour):
                    continue
                for suspects in ([port.link, *own_nic], [port.link]):
                    if hops := router.hops(switch, host, block.rail, frozenset(suspects)):
                        covering = (Prefix(address), block.prefix, rail_prefix(block.rail))
                        yield _UTurn(port, *covering, Route(hops, source=None))
                        break
