"""Reliable flooding of link state over the emulated links, without I/O.

A report is owed to each neighbour until that neighbour acknowledges it. So news that met a dead
link is delivered when the link returns, and a node that was cut off catches up by itself.
"""

from collections.abc import Iterable

from testbed.detect.wire import Layout, Protocol
from testbed.fabric.graph import Port
from testbed.node.view import Report

RETRY_NS = 20_000_000

_LAYOUT = Layout(Protocol.LINK_STATE, "BBII")  # kind, up, port id, number
_UPDATE, _ACKNOWLEDGEMENT = 1, 2


class Flooding:
    def __init__(self, ports: Iterable[Port]) -> None:
        self._owed: dict[Port, dict[int, Report]] = {port: {} for port in ports}

    def announce(self, report: Report, heard_on: Port | None) -> list[tuple[Port, bytes]]:
        """Owe news to every neighbour but the one that brought it. Returns the frames to send."""
        ports = [port for port in self._owed if port is not heard_on]
        for port in ports:
            self._owed[port][report.port_id] = report
        frame = _pack(_UPDATE, report)
        return [(port, frame) for port in ports]

    def owe(self, port: Port, reports: Iterable[Report]) -> None:
        self._owed[port] |= {report.port_id: report for report in reports}

    def receive(self, port: Port, payload: bytes) -> tuple[Report, bytes] | None:
        """For an update, its report and the acknowledgement to send back."""
        if (fields := _LAYOUT.unpack(payload)) is None:
            return None
        kind, up, port_id, number = fields
        if kind not in (_UPDATE, _ACKNOWLEDGEMENT):
            return None
        owed = self._owed[port].get(port_id)
        if owed and owed.number <= number:
            del self._owed[port][port_id]
        report = Report(port_id, number, bool(up))
        return (report, _pack(_ACKNOWLEDGEMENT, report)) if kind == _UPDATE else None

    def owed(self, port: Port) -> list[bytes]:
        return [_pack(_UPDATE, report) for report in self._owed[port].values()]


def _pack(kind: int, report: Report) -> bytes:
    return _LAYOUT.pack(kind, report.up, report.port_id, report.number)
