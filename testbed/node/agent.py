"""A live node's agent: its control plane, with link state flooded in frames.

A new report goes at once only along a spanning tree, which takes one frame for each node. The other
ports, acknowledgements and retransmissions wait for `send_backlog`, so they delay no reroute.
"""

from collections.abc import Callable, Collection
from itertools import islice

from testbed import journal
from testbed.fabric.graph import Fabric, Port
from testbed.fabric.spanning_tree import spanning_tree
from testbed.node.control_plane import REPORTS_PER_BOOT, ControlPlane
from testbed.node.flooding import RETRY_NS, Flooding
from testbed.node.response import Response
from testbed.node.view import Report


class Agent(ControlPlane):
    def __init__(
        self,
        name: str,
        fabric: Fabric,
        response: Response,
        send: Callable[[Port, bytes], object],
        record: Callable[[journal.Event], None],
        clock: Callable[[], int],
        grace_ns: int = 0,
    ) -> None:
        super().__init__(name, fabric, response, record, clock, grace_ns)
        self.has_backlog = False
        """Whether to call `send_backlog`, once nothing more urgent is waiting."""
        self._flooding, self._send = Flooding(self._ports), send
        self._own_ids = {port.id for port in self._ports}
        self._urgent_ports = [port for port in self._ports if port.link in spanning_tree(fabric)]
        self._retry_ns: int | None = None
        self._retries = False

    @property
    def due_ns(self) -> int | None:
        """When to call `on_timer`."""
        retry_ns, grace_ns = self._retry_ns, self.grace_ends_ns
        return min(retry_ns, grace_ns) if retry_ns and grace_ns else retry_ns or grace_ns

    def restart(self, up_ports: Collection[Port]) -> None:
        self._flooding = Flooding(self._ports)
        super().restart(up_ports)

    def on_frame(self, port: Port, payload: bytes) -> None:
        """Take a link-state frame from a neighbour."""
        if report := self._flooding.receive(port, payload):
            self.has_backlog = True
            if self.view.is_newer(report) and report.port_id not in self._own_ids:
                self._resync_if_rebooted(report)
                self.learn(report, received_on=port)

    def on_timer(self, now_ns: int) -> None:
        """End a grace, and have the reports that are still unacknowledged sent again."""
        self.end_grace(now_ns)
        if self._retry_ns is not None and now_ns >= self._retry_ns:
            self._retry_ns, self._retries, self.has_backlog = None, True, True

    def send_backlog(self) -> None:
        again, self._retries, self.has_backlog = self._retries, False, False
        for port, frame in self._flooding.acknowledgements():
            self._send(port, frame)
        for port in self._ports:
            self._send_updates(port, again=again)

    def _flood(self, report: Report, received_on: Port | None) -> None:
        self._flooding.announce(report, received_on)
        self.has_backlog = True
        for port in self._urgent_ports if received_on else self._ports_for_own_news():
            if port is not received_on:
                self._send_updates(port, again=False)

    def _ports_for_own_news(self) -> list[Port]:
        """A node that has lost all its links in the tree reaches it through another neighbour."""
        dead = self.view.dead
        if any(port.link not in dead for port in self._urgent_ports):
            return self._urgent_ports
        return [*self._urgent_ports, *islice((p for p in self._ports if p.link not in dead), 1)]

    def _resync_if_rebooted(self, report: Report) -> None:
        """Send every known report to a neighbour whose report shows that it has rebooted."""
        if report.port_id ^ 1 not in self._own_ids:
            return
        known = self.view.report(report.port_id)
        if report.number // REPORTS_PER_BOOT > known.number // REPORTS_PER_BOOT:
            for port in self._ports:
                if port.id ^ 1 == report.port_id:
                    self._flooding.enqueue(port, self.view.reports)
                    self._resend(port)

    def _resend(self, port: Port) -> None:
        self._send_updates(port, again=True)

    def _send_updates(self, port: Port, *, again: bool) -> None:
        """Send a port's reports if its link is up at this end, and set the retransmission timer."""
        if port.link not in self.view.dead or self.view.report(port.id).up:
            for frame in self._flooding.updates(port, again=again):
                self._send(port, frame)
                self._retry_ns = self._retry_ns or self._clock() + RETRY_NS
