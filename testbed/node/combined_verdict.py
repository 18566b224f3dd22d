"""Adds carrier to a detector that does not watch it: a link is down while either says so."""

from collections.abc import Iterable

from testbed.fabric.graph import Port
from testbed.node.runtime import Listener


class CombinedVerdict:
    def __init__(self, ports: Iterable[Port], listener: Listener) -> None:
        """The detector starts with every link down, which the listener is not told."""
        self._listener = listener
        self._no_carrier: set[Port] = set()
        self._suspected = set(ports)

    def on_carrier(self, port: Port, present: bool, t_ns: int) -> None:
        self._update(self._no_carrier, self._suspected, port, present, t_ns)

    def on_detector(self, port: Port, up: bool, t_ns: int) -> None:
        self._update(self._suspected, self._no_carrier, port, up, t_ns)

    def _update(self, down: set[Port], other: set[Port], port: Port, up: bool, t_ns: int) -> None:
        """`down` has the ports that this source holds down, and `other` the other source's."""
        if up == (port in down):
            down ^= {port}
            if port not in other:
                self._listener.on_verdict(port, up, t_ns)
