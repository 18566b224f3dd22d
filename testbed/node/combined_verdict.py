"""Verdicts for a detector that does not watch carrier itself: down while either says so."""

from collections.abc import Iterable

from testbed.fabric.graph import Port
from testbed.node.runtime import Listener


class CombinedVerdict:
    def __init__(self, ports: Iterable[Port], listener: Listener) -> None:
        """The detector starts out saying down, which is no verdict on the link."""
        self._listener = listener
        self._no_carrier: set[Port] = set()
        self._suspected = set(ports)

    def on_carrier(self, port: Port, present: bool, t_ns: int) -> None:
        self._hear(self._no_carrier, self._suspected, port, present, t_ns)

    def on_detector(self, port: Port, up: bool, t_ns: int) -> None:
        self._hear(self._suspected, self._no_carrier, port, up, t_ns)

    def _hear(self, its: set[Port], others: set[Port], port: Port, up: bool, t_ns: int) -> None:
        if up == (port in its):
            its ^= {port}
            if port not in others:
                self._listener.on_verdict(port, up, t_ns)
