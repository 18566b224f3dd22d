"""One node's control plane: it keeps the view, has link state flooded, and calls the response.

Every detector feeds this same code through `on_verdict`, wherever the detector itself runs, so a
difference in a result is due to the detector. A subclass carries the reports between nodes: in
frames in a live lab, and in waves in the simulator.

For a grace after a node first believes a link dead, it only *doubts* the link: traffic that has
another path moves at once, and traffic that has none keeps its route. Discarding that traffic when
the grace ends is no reroute, so it is journalled only as a change of forwarding.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from operator import attrgetter

from testbed import journal
from testbed.fabric.graph import Fabric, Link, Port
from testbed.fabric.routes import HEALTHY, Dead
from testbed.node.drains import Drains
from testbed.node.response import Response
from testbed.node.view import Report, View

REPORTS_PER_BOOT = 1 << 18

_INDEX = attrgetter("index")


class ControlPlane(ABC):
    """Does no I/O of its own: journal events and the time go through its arguments."""

    def __init__(
        self,
        name: str,
        fabric: Fabric,
        response: Response,
        record: Callable[[journal.Event], None],
        clock: Callable[[], int],
        grace_ns: int = 0,
    ) -> None:
        self.name = name
        self.grace_ends_ns: int | None = None
        """When to call `end_grace`. None unless the node has kept a route over a doubted link."""
        self._grace_ns, self._grace_ended = grace_ns, False
        self._doubted_until_ns: dict[Link, int] = {}
        self.view = View(fabric)
        self.drains = Drains(fabric)
        self._ports = fabric.ports[name]
        self._own_links = {port.link for port in self._ports}
        self._response = response
        self._responded_to: frozenset[Link] = frozenset()
        self._locally_repaired: frozenset[Link] = frozenset()
        self._record, self._clock = record, clock

    @abstractmethod
    def _flood(self, report: Report, received_on: Port | None) -> None:
        """Pass a new report on, by every port that is up at this end."""

    @abstractmethod
    def _resend(self, port: Port) -> None:
        """Send a neighbour the reports that it has missed."""

    def restart(self, up_ports: Collection[Port]) -> None:
        """Start again after a reboot, with only these of the node's own links up.

        The node forgets every other link. Only its count of reboots survives, which keeps its new
        reports' numbers the highest.
        """
        numbers = [self.view.report(port.id).number for port in self._ports]
        first = (max(numbers) // REPORTS_PER_BOOT + 1) * REPORTS_PER_BOOT
        for link in sorted(self.view.dead, key=_INDEX):
            self._record_view(link, "up")
        self.view.forget()
        self._doubted_until_ns.clear()
        for port in self._ports:
            up = port in up_ports
            self._record(journal.Verdict(self._clock(), self.name, port.link.name, _state(up)))
            if self.view.learn(Report(port.id, first, up)):
                self._record_view(port.link, "down")
        for report in self.view.reports:
            self._flood(report, received_on=None)

    def on_verdict(self, port: Port, up: bool, t_ns: int | None = None) -> None:
        """Take the detector's verdict. `t_ns` is when it was reached, if that was before now."""
        self._record(journal.Verdict(t_ns or self._clock(), self.name, port.link.name, _state(up)))
        last = self.view.report(port.id)
        if up != last.up:
            self.learn(Report(port.id, last.number + 1, up), received_on=None)
            self._resend(port)

    def learn(self, report: Report, received_on: Port | None) -> None:
        """Take a report that is newer than the one held, and flood it onward."""
        if link := self.view.learn(report):
            self._record_view(link, _state(report.up))
            if report.up:
                self._doubted_until_ns.pop(link, None)
            elif self._grace_ns:
                self._doubted_until_ns[link] = self._clock() + self._grace_ns
            if not report.up and link in self._own_links:
                self._repair_locally(link)
        self._flood(report, received_on)

    def drain(self, link: Link, drained: bool) -> None:
        """Move traffic off a link, or allow it back."""
        self.drains.set(link, drained)
        self._converge()

    def end_grace(self, now_ns: int) -> None:
        """If a grace is over, have the node respond again. An early call does no harm."""
        if self.grace_ends_ns is not None and now_ns >= self.grace_ends_ns:
            self.grace_ends_ns, self._grace_ended = None, True

    @property
    def must_respond(self) -> bool:
        return (
            self.view.dead != self._responded_to
            or self._grace_ended
            or bool(self._locally_repaired)
        )

    def respond(self) -> None:
        """Run the response once, for all that has changed since it last ran."""
        dead = self.view.dead
        changed = (dead ^ self._responded_to) | self._locally_repaired
        self._responded_to, self._locally_repaired, self._grace_ended = dead, HEALTHY, False
        if self._converge():
            for link in sorted(changed, key=_INDEX):
                self._record_route(link, _state(link not in dead))

    def _record_view(self, link: Link, state: journal.State) -> None:
        self._record(journal.View(self._clock(), self.name, link.name, state))

    def _record_route(self, link: Link, state: journal.State) -> None:
        self._record(journal.Route(self._clock(), self.name, link.name, state))

    def _converge(self) -> bool:
        avoided = self.drains.avoided(self.view.dead)
        changed, keeps_last_path = self._response.converge(avoided, self._doubted())
        self.grace_ends_ns = min(self._doubted_until_ns.values()) if keeps_last_path else None
        return changed

    def _doubted(self) -> Dead:
        if not (until_ns := self._doubted_until_ns):
            return HEALTHY
        if min(until_ns.values()) <= (now_ns := self._clock()):
            self._doubted_until_ns = {link: ns for link, ns in until_ns.items() if ns > now_ns}
        return frozenset(self._doubted_until_ns)

    def _repair_locally(self, link: Link) -> None:
        """Route round one of the node's own links. `respond` must follow, even if it comes back."""
        if self._response.local_repair(self.drains.avoided(self.view.dead), self._doubted()):
            self._record_route(link, "down")
            self._locally_repaired |= {link}


def _state(up: bool) -> journal.State:
    return "up" if up else "down"
