"""Floods link state in waves. A report reaches each node when the live agents' frames would.

It crosses a port that works and is up at the sending end. Frames and acknowledgements are left out,
since a large fabric would send millions: a port that could not pass a report sends its neighbour
all that it has missed, once it can.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Protocol

from testbed.fabric.graph import Fabric, Link, Port
from testbed.node.flooding import RETRY_NS
from testbed.node.view import Report, View
from testbed.sim.agenda import Agenda
from testbed.sim.wires import Wires


class Listener(Protocol):
    @property
    def view(self) -> View: ...

    def on_report(self, report: Report) -> bool:
        """Returns whether the report was new to the node."""

    def respond(self) -> None: ...


class Flooding:
    def __init__(self, fabric: Fabric, wires: Wires, agenda: Agenda, takes_ns: int) -> None:
        """`takes_ns` is how long a node takes to pass a report on."""
        self.nodes: dict[str, Listener] = {}
        self._fabric, self._wires, self._agenda, self._takes_ns = fabric, wires, agenda, takes_ns
        self._order = {node: number for number, node in enumerate(fabric.nodes)}
        self._neighbours: dict[str, dict[int, set[str]]] = {}
        """Each node's neighbours, by the delay of the link to them."""
        for node, ports in fabric.ports.items():
            by_delay = self._neighbours[node] = defaultdict[int, set[str]](set)
            for port in ports:
                by_delay[wires.delay_ns(port.link)].add(port.neighbour)
        self._said_down: set[Port] = set()
        self._senders: dict[Report, list[str]] = {}
        self._retrying: set[Port] = set()

    def announce(self, node: str, report: Report) -> None:
        """Queue a report that is new to this node. `send` passes on all that is queued."""
        if (senders := self._senders.get(report)) is None:
            senders = self._senders[report] = []
            port = self._fabric.ends(self._fabric.links[report.port_id // 2])[report.port_id % 2]
            if port.node == node:
                (self._said_down.discard if report.up else self._said_down.add)(port)
        senders.append(node)

    def send(self) -> None:
        queued, self._senders = self._senders, {}
        doubtful: dict[str, set[Port]] = defaultdict(set)
        for port in (*self._wires.cut, *self._wires.loss, *self._said_down) if queued else ():
            doubtful[port.node].add(port)
        for report, senders in queued.items():
            reached: dict[int, set[str]] = defaultdict(set)
            for sender in senders:
                if sender not in doubtful:
                    for delay_ns, neighbours in self._neighbours[sender].items():
                        reached[delay_ns] |= neighbours
                    continue
                for port in self._fabric.ports[sender]:
                    if port not in doubtful[sender] or self._passes(port):
                        reached[self._wires.delay_ns(port.link)].add(port.neighbour)
            for delay_ns, nodes in reached.items():
                self._deliver_after(delay_ns, [report], nodes.difference(senders))

    def resend(self, port: Port) -> None:
        """Send a neighbour the reports that it lacks."""
        self._retrying.discard(port)
        ours, theirs = (self.nodes[node].view for node in (port.node, port.neighbour))
        missed = list(filter(theirs.is_newer, ours.reports))
        if missed and port.node not in self._wires.stopped and self._passes(port):
            self._deliver_after(self._wires.delay_ns(port.link), missed, [port.neighbour])

    def retry(self, links: Iterable[Link]) -> None:
        """These links may work again, which their ends find out at their next retransmission."""
        for link in links:
            for port in self._fabric.ends(link):
                self._retry(port)

    def _retry(self, port: Port) -> None:
        if port not in self._retrying:
            self._retrying.add(port)
            self._agenda.after(RETRY_NS, partial(self.resend, port))

    def _passes(self, port: Port) -> bool:
        if port in self._said_down or port in self._wires.cut:
            return False
        if not (passes := self._wires.passes_control(port, "flooding", amid_data=True)):
            self._retry(port)
        return passes

    def _deliver_after(self, delay_ns: int, reports: list[Report], nodes: Iterable[str]) -> None:
        if in_order := sorted(nodes, key=self._order.__getitem__):
            self._agenda.after(delay_ns + self._takes_ns, partial(self._deliver, reports, in_order))

    def _deliver(self, reports: list[Report], names: list[str]) -> None:
        learners: dict[Listener, None] = {}
        for report in reports:
            for node in map(self.nodes.__getitem__, names):
                if node.on_report(report):
                    learners[node] = None
        for node in learners:
            node.respond()
        self.send()
