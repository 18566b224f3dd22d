"""Swaps two cables, by joining each one's middle ends to the other's."""

from collections.abc import Callable, Iterator

from testbed.dataplane.cable import middle_index
from testbed.dataplane.network import Network
from testbed.errors import InputError
from testbed.fabric.graph import Link, Port
from testbed.faults.fault import Fault


class Swaps:
    def __init__(self, network: Network, on_move: Callable[[Port], None]) -> None:
        """`on_move` is told of each port whose frames now go elsewhere."""
        self._fabric, self._cables, self._on_move = network.site.fabric, network.cables, on_move
        self._swapped: dict[Link, int] = {}

    def prepare(self, fault: Fault) -> None:
        for port in fault.ports(self._fabric):
            if self._swapped.get(port.link, fault.id) != fault.id:
                raise InputError(f"{port.link.name} is already swapped")

    def start(self, fault: Fault) -> None:
        for port, facing in self._pairs(fault):
            self._swapped[port.link] = fault.id
            self._connect(port, facing)

    def end(self, fault: Fault) -> None:
        for port, _ in self._pairs(fault):
            self._swapped.pop(port.link, None)
            self._connect(port, self._fabric.peer(port))

    def verify(self, fault: Fault) -> None:
        for port in fault.ports(self._fabric):
            self._cables[port.link].verify()

    def _connect(self, port: Port, facing: Port) -> None:
        self._cables[port.link].reconnect(port.side, middle_index(facing.id))
        self._on_move(port)

    def _pairs(self, fault: Fault) -> Iterator[tuple[Port, Port]]:
        """Each of the four ports, and the one that it faces during the swap."""
        a, b = fault.ports(self._fabric)
        for near, far in ((a, self._fabric.peer(b)), (b, self._fabric.peer(a))):
            yield from ((near, far), (far, near))
