"""Takes links down. A node that fails loses its power too."""

from testbed.faults.fault import Fault
from testbed.lab.cable import Cable, Cut
from testbed.lab.hands.power import Switchboard
from testbed.lab.network import Network


class Cuts:
    def __init__(self, network: Network, switchboard: Switchboard) -> None:
        self._network, self._switchboard = network, switchboard

    def prepare(self, fault: Fault) -> None:
        for cable, _ in self._cables(fault):
            cable.prepare()

    def start(self, fault: Fault) -> None:
        for cable, side in self._cables(fault):
            cable.cut(fault.id, Cut(fault.mode or "carrier", side))
        self._switchboard.start(fault)

    def end(self, fault: Fault) -> None:
        for cable, _ in self._cables(fault):
            cable.mend(fault.id)
        self._switchboard.end(fault)

    def verify(self, fault: Fault) -> None:
        for cable, _ in self._cables(fault):
            cable.verify()

    def _cables(self, fault: Fault) -> list[tuple[Cable, int]]:
        ports = fault.ports(self._network.site.fabric)
        return [(self._network.cables[port.link], port.side) for port in ports]
