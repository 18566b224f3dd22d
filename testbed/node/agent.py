"""A live node's agent: its control plane, with link state flooded in frames."""

from collections.abc import Callable

from testbed import journal
from testbed.fabric.graph import Fabric, Port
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
    ) -> None:
        super().__init__(name, fabric, response, record, clock)
        self.due_ns: int | None = None
        """When to call `on_timer`."""
        self._flooding, self._send = Flooding(self._ports), send

    def restart(self, up: bool) -> None:
        self._flooding = Flooding(self._ports)
        super().restart(up)

    def on_frame(self, port: Port, payload: bytes) -> None:
        """Take a link-state frame from a neighbour."""
        if update := self._flooding.receive(port, payload):
            report, acknowledgement = update
            self._send(port, acknowledgement)
            about_me = any(own.id == report.port_id for own in self._ports)
            if self.view.is_newer(report) and not about_me:
                self._resync_if_rebooted(report)
                self.learn(report, received_on=port)

    def on_timer(self, now_ns: int) -> None:
        """Retransmit the reports that have not been acknowledged."""
        if self.due_ns is not None and now_ns >= self.due_ns:
            self.due_ns = None
            for port in self._ports:
                self._resend(port)

    def _flood(self, report: Report, received_on: Port | None) -> None:
        for port, frame in self._flooding.announce(report, received_on):
            self._send_reliably(port, frame)

    def _resync_if_rebooted(self, report: Report) -> None:
        """Send every known report to a neighbour whose report shows that it has rebooted."""
        known = self.view.report(report.port_id)
        if report.number // REPORTS_PER_BOOT > known.number // REPORTS_PER_BOOT:
            for port in self._ports:
                if port.id ^ 1 == report.port_id:
                    self._flooding.enqueue(port, self.view.reports)
                    self._resend(port)

    def _resend(self, port: Port) -> None:
        for frame in self._flooding.unacknowledged(port):
            self._send_reliably(port, frame)

    def _send_reliably(self, port: Port, frame: bytes) -> None:
        """Send a frame if the link is up at this end, and set the retransmission timer."""
        if self.view.report(port.id).up:
            self._send(port, frame)
            self.due_ns = self.due_ns or self._clock() + RETRY_NS
