"""What the lab still does where daemons own the routes: it looks after hosts that run none.

Such a host heeds its own carrier, and tells only its leaves. That stands for the gratuitous ARP by
which a real host moves an address to another port. Each leaf keeps a kernel route to the addresses
that are on its side, for its daemon to redistribute.
"""

from collections.abc import Callable

from testbed import journal
from testbed.fabric.addresses import Prefix
from testbed.fabric.graph import Fabric, Port
from testbed.fabric.routes import Dead, Route, Router, Table
from testbed.node.agent import Agent
from testbed.node.response import Response
from testbed.node.view import Report


class LocalAgent(Agent):
    """It passes no report on, and journals only its verdicts. Beliefs are read from the routes."""

    def __init__(
        self,
        name: str,
        fabric: Fabric,
        response: Response,
        send: Callable[[Port, bytes], object],
        record: Callable[[journal.Event], None],
        clock: Callable[[], int],
        *,
        tells_its_leaves: bool,
    ) -> None:
        def record_verdict(event: journal.Event) -> None:
            if isinstance(event, journal.Verdict):
                record(event)

        super().__init__(name, fabric, response, send, record_verdict, clock)
        self._tells_its_leaves, self._urgent_ports = tells_its_leaves, self._ports

    def on_verdict(self, port: Port, up: bool, t_ns: int | None = None) -> None:
        if up and self._tells_its_leaves:  # the leaf may have rebooted
            own = (self.view.report(it.id) for it in self._ports)
            self._flooding.enqueue(port, [report for report in own if not report.up])
        super().on_verdict(port, up, t_ns)

    def _flood(self, report: Report, received_on: Port | None) -> None:
        if self._tells_its_leaves and received_on is None:
            super()._flood(report, received_on)

    def _resync_if_rebooted(self, report: Report) -> None:
        pass  # a neighbour is told only of this node's own links


def routes_to_hosts(router: Router, leaf: str, hosts: list[str], dead: Dead) -> Table:
    """A leaf's routes to those addresses of its hosts that are reached through it."""
    fabric, table = router.fabric, {}
    for host in hosts:
        own_dead = dead & {port.link for port in fabric.ports[host]}
        for rail in (*range(fabric.rails_of(host)), None):
            hops = router.hops(leaf, host, rail, own_dead)
            is_connected = (host, rail) in router.addresses.moved and any(
                fabric.peer(hop).number == rail for hop in hops
            )
            if hops and hops[0].neighbour == host and not is_connected:
                table[Prefix(router.addresses.of(host, rail))] = Route(hops, source=None)
    return table
