"""Reliable flooding of link state over the emulated links, without I/O.

A report is kept for each neighbour until that neighbour acknowledges it. So a report that met a
dead link is delivered when the link returns, and a node that was cut off catches up by itself.
"""

from collections.abc import Iterable

from testbed.detect.wire import Layout, Protocol
from testbed.fabric.graph import Port
from testbed.node.view import Report

RETRY_NS = 20_000_000

_LAYOUT = Layout(Protocol.LINK_STATE, "BBII")  # kind, up, port id, number
_UPDATE, _ACKNOWLEDGEMENT = 1, 2


class Flooding:
    """One node's retransmission lists, one for each port."""

    def __init__(self, ports: Iterable[Port]) -> None:
        self._unacknowledged: dict[Port, dict[int, Report]] = {port: {} for port in ports}

    def announce(self, report: Report, received_on: Port | None) -> list[tuple[Port, bytes]]:
        """Queue a report for every port but the one it came by. Returns the frames to send."""
        ports = [port for port in self._unacknowledged if port is not received_on]
        for port in ports:
            self._unacknowledged[port][report.port_id] = report
        frame = _pack(_UPDATE, report)
        return [(port, frame) for port in ports]

    def enqueue(self, port: Port, reports: Iterable[Report]) -> None:
        """Add reports to one port's retransmission list."""
        self._unacknowledged[port] |= {report.port_id: report for report in reports}

    def receive(self, port: Port, payload: bytes) -> tuple[Report, bytes] | None:
        """Take a frame. For an update, returns its report and the acknowledgement to send."""
        if (fields := _LAYOUT.unpack(payload)) is None:
            return None
        kind, up, port_id, number = fields
        if kind not in (_UPDATE, _ACKNOWLEDGEMENT):
            return None
        pending = self._unacknowledged[port].get(port_id)
        if pending and pending.number <= number:
            del self._unacknowledged[port][port_id]
        report = Report(port_id, number, bool(up))
        return (report, _pack(_ACKNOWLEDGEMENT, report)) if kind == _UPDATE else None

    def unacknowledged(self, port: Port) -> list[bytes]:
        """The frames to retransmit on a port."""
        return [_pack(_UPDATE, report) for report in self._unacknowledged[port].values()]


def _pack(kind: int, report: Report) -> bytes:
    return _LAYOUT.pack(kind, report.up, report.port_id, report.number)
