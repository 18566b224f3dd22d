"""Swaps two cables, by joining the middle of each to the far half of the other."""

from collections.abc import Iterator

from testbed.dataplane.cable import middle_index
from testbed.errors import InputError
from testbed.fabric.graph import Link, Port
from testbed.faults.actions import SwapCables
from testbed.faults.fault import Fault
from testbed.inject.effects import Effect, Effects
from testbed.inject.effects.impairments import Impairments


class Swaps(Effect):
    actions = (SwapCables,)

    def __init__(self, lab: Effects) -> None:
        self._fabric, self._cables = lab.network.site.fabric, lab.network.cables
        self._impairments = lab.get(Impairments)
        self._swapped: dict[Link, int] = {}
        """For each link that is swapped, the id of the fault that swapped it."""

    def prepare(self, fault: Fault) -> None:
        """There is nothing to set up. A link can be in only one swap at a time."""
        for port in fault.ports(self._fabric):
            if self._swapped.get(port.link, fault.id) != fault.id:
                raise InputError(f"{port.link.name} is already swapped")

    def start(self, fault: Fault) -> None:
        self.prepare(fault)
        for port, facing in self._pairs(fault):
            self._swapped[port.link] = fault.id
            self._connect(port, facing)

    def end(self, fault: Fault) -> None:
        for port, _ in self._pairs(fault):
            if self._swapped.get(port.link, fault.id) == fault.id:
                self._swapped.pop(port.link, None)
                self._connect(port, self._fabric.peer(port))

    def verify(self, fault: Fault) -> None:
        for port in fault.ports(self._fabric):
            self._cables[port.link].verify()

    def _connect(self, port: Port, facing: Port) -> None:
        self._cables[port.link].reconnect(port.side, middle_index(facing.id))
        self._impairments.cable_moved(port)

    def _pairs(self, fault: Fault) -> Iterator[tuple[Port, Port]]:
        """Each of the four ports, and the one that it faces during the swap."""
        a, b = fault.ports(self._fabric)
        for near, far in ((a, self._fabric.peer(b)), (b, self._fabric.peer(a))):
            yield from ((near, far), (far, near))
