"""One node's control plane: it keeps the view, floods link state, and calls the response.

Every detector feeds this same code through `on_verdict`, wherever the detector itself runs, so a
difference in a result is due to the detector.
"""

from collections.abc import Callable

from testbed import journal
from testbed.fabric.graph import Fabric, Link, Port
from testbed.node.drains import Drains
from testbed.node.flooding import RETRY_NS, Flooding
from testbed.node.response import Response
from testbed.node.view import Report, View

_REPORTS_PER_BOOT = 1 << 18


class Agent:
    """Does no I/O of its own: frames, journal events and the time go through its arguments."""

    def __init__(
        self,
        name: str,
        fabric: Fabric,
        response: Response,
        send: Callable[[Port, bytes], object],
        record: Callable[[journal.Event], None],
        clock: Callable[[], int],
    ) -> None:
        self.name = name
        self.view = View(fabric)
        self.drains = Drains(fabric)
        self.due_ns: int | None = None
        """When to call `on_timer`."""
        self._ports = fabric.ports[name]
        self._flooding = Flooding(self._ports)
        self._response = response
        self._responded_to: frozenset[Link] = frozenset()
        self._last_changed: list[Link] = []
        self._locally_repaired: frozenset[Link] = frozenset()
        self._send, self._record, self._clock = send, record, clock

    def restart(self, up: bool) -> None:
        """Start again after a reboot, with all the node's own links in the state `up`.

        The node forgets every other link. Only its count of reboots survives, which keeps its new
        reports' numbers the highest.
        """
        numbers = [self.view.report(port.id).number for port in self._ports]
        first = (max(numbers) // _REPORTS_PER_BOOT + 1) * _REPORTS_PER_BOOT
        for link in self.view.dead:
            self._record(journal.View(self._clock(), self.name, link.name, "up"))
        self.view.forget()
        self._flooding = Flooding(self._ports)
        for port in self._ports:
            self._record(journal.Verdict(self._clock(), self.name, port.link.name, _state(up)))
            if self.view.learn(report := Report(port.id, first, up)):
                self._record(journal.View(self._clock(), self.name, port.link.name, "down"))
            self._flooding.announce(report, received_on=None)
        for port in self._ports:
            self._send_unacknowledged(port)

    def on_verdict(self, port: Port, up: bool, t_ns: int | None = None) -> None:
        """Take the detector's verdict. `t_ns` is when it was reached, if that was before now."""
        self._record(journal.Verdict(t_ns or self._clock(), self.name, port.link.name, _state(up)))
        last = self.view.report(port.id)
        if up != last.up:
            self._learn_and_flood(Report(port.id, last.number + 1, up), received_on=None)
            self._send_unacknowledged(port)

    def on_frame(self, port: Port, payload: bytes) -> None:
        """Take a link-state frame from a neighbour."""
        if update := self._flooding.receive(port, payload):
            report, acknowledgement = update
            self._send(port, acknowledgement)
            about_me = any(own.id == report.port_id for own in self._ports)
            if self.view.is_newer(report) and not about_me:
                self._resync_if_rebooted(report)
                self._learn_and_flood(report, received_on=port)

    def drain(self, link: Link, drained: bool) -> None:
        """Move traffic off a link, or allow it back."""
        self.drains.set(link, drained)
        self._response.converge(self.drains.avoided(self.view.dead))

    def on_timer(self, now_ns: int) -> None:
        """Retransmit the reports that have not been acknowledged."""
        if self.due_ns is not None and now_ns >= self.due_ns:
            self.due_ns = None
            for port in self._ports:
                self._send_unacknowledged(port)

    @property
    def must_respond(self) -> bool:
        return bool(self._locally_repaired) or self.view.dead != self._responded_to

    def respond(self) -> None:
        """Run the response once, for all that has changed since it last ran."""
        dead, changed = (
            self.view.dead,
            (self.view.dead ^ self._responded_to) | self._locally_repaired,
        )
        self._responded_to, self._locally_repaired = dead, frozenset()
        if self._response.converge(self.drains.avoided(dead)):
            t_ns = self._clock()
            for link in sorted(changed, key=lambda link: link.index):
                self._record(journal.Route(t_ns, self.name, link.name, _state(link not in dead)))

    def on_bgp_route_change(self) -> None:
        """Journal a change of routes by BGP, against the link that last changed in the view."""
        t_ns = self._clock()
        for link in self._last_changed:
            state = _state(link not in self.view.dead)
            self._record(journal.Route(t_ns, self.name, link.name, state))

    def _learn_and_flood(self, report: Report, received_on: Port | None) -> None:
        if link := self.view.learn(report):
            self._last_changed = [link]
            state = _state(link not in self.view.dead)
            self._record(journal.View(self._clock(), self.name, link.name, state))
            if not report.up and any(port.link is link for port in self._ports):
                self._repair_locally(link)
        for port, frame in self._flooding.announce(report, received_on):
            self._send_reliably(port, frame)

    def _resync_if_rebooted(self, report: Report) -> None:
        """Send every known report to a neighbour whose report shows that it has rebooted."""
        known = self.view.report(report.port_id)
        if report.number // _REPORTS_PER_BOOT > known.number // _REPORTS_PER_BOOT:
            for port in self._ports:
                if port.id ^ 1 == report.port_id:
                    self._flooding.enqueue(port, self.view.reports)
                    self._send_unacknowledged(port)

    def _repair_locally(self, link: Link) -> None:
        """Route round one of the node's own links. `respond` must follow, even if it comes back."""
        if self._response.local_repair(self.drains.avoided(self.view.dead)):
            self._record(journal.Route(self._clock(), self.name, link.name, "down"))
            self._locally_repaired |= {link}

    def _send_unacknowledged(self, port: Port) -> None:
        for frame in self._flooding.unacknowledged(port):
            self._send_reliably(port, frame)

    def _send_reliably(self, port: Port, frame: bytes) -> None:
        """Send a frame if the link is up at this end, and set the retransmission timer."""
        if self.view.report(port.id).up:
            self._send(port, frame)
            self.due_ns = self.due_ns or self._clock() + RETRY_NS


def _state(up: bool) -> journal.State:
    return "up" if up else "down"
