"""Reliable flooding of link state over the emulated links, without I/O.

A report is kept for each neighbour until that neighbour acknowledges it. So a report that met a
dead link is delivered when the link returns, and a node that was cut off catches up by itself.
A neighbour that sends the same report has it, so that counts as an acknowledgement, as in OSPF.
"""

from collections.abc import Iterable

from testbed.detect.wire import Layout, Protocol
from testbed.fabric.graph import Port
from testbed.node.view import Report

RETRY_NS = 20_000_000

_LAYOUT = Layout(Protocol.LINK_STATE, "BBII")  # kind, up, port id, number
_UPDATE, _ACKNOWLEDGEMENT = 1, 2


class Flooding:
    """What one node owes each of its neighbours. Reports are kept by the id of their port."""

    def __init__(self, ports: Iterable[Port]) -> None:
        self._unsent: dict[Port, dict[int, Report]] = {port: {} for port in ports}
        self._unacknowledged: dict[Port, dict[int, Report]] = {port: {} for port in self._unsent}
        self._to_acknowledge: list[tuple[Port, Report]] = []

    def announce(self, report: Report, received_on: Port | None) -> None:
        """Queue a report for every port but the one it came by."""
        port_id = report.port_id
        for port, unsent in self._unsent.items():
            if port is not received_on:
                unsent[port_id] = report

    def enqueue(self, port: Port, reports: Iterable[Report]) -> None:
        """Queue reports for one port."""
        self._unsent[port] |= {report.port_id: report for report in reports}

    def receive(self, port: Port, payload: bytes) -> Report | None:
        """Take a frame. For an update, returns its report, and queues any acknowledgement."""
        if (fields := _LAYOUT.unpack(payload)) is None:
            return None
        kind, up, port_id, number = fields
        if kind not in (_UPDATE, _ACKNOWLEDGEMENT):
            return None
        sent = self._unacknowledged[port].get(port_id)
        if sent and sent.number <= number:
            del self._unacknowledged[port][port_id]
        if (unsent := self._unsent[port].get(port_id)) and unsent.number <= number:
            del self._unsent[port][port_id]
        if kind != _UPDATE:
            return None
        report = Report(port_id, number, bool(up))
        if report != sent:  # otherwise the two frames crossed, and each acknowledges the other
            self._to_acknowledge.append((port, report))
        return report

    def updates(self, port: Port, *, again: bool) -> list[bytes]:
        """The frames to send on a port: what is queued and, if `again`, all that is unanswered."""
        unsent, unacknowledged = self._unsent[port], self._unacknowledged[port]
        unacknowledged |= unsent
        frames = [_pack(_UPDATE, it) for it in (unacknowledged if again else unsent).values()]
        unsent.clear()
        return frames

    def acknowledgements(self) -> list[tuple[Port, bytes]]:
        """The acknowledgements to send. Each is given once."""
        owed, self._to_acknowledge = self._to_acknowledge, []
        return [(port, _pack(_ACKNOWLEDGEMENT, report)) for port, report in owed]


def _pack(kind: int, report: Report) -> bytes:
    return _LAYOUT.pack(kind, report.up, report.port_id, report.number)
