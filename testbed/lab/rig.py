"""All that acts on a network once it is built: the injector, its hands, and the desk before it."""

from collections.abc import Callable

from testbed import journal
from testbed.faults.actions import Burn, Cross, Impair, Misset, Pause, Saturate, Send, Sift, Spoil
from testbed.faults.fault import Action, Sever, Timetable
from testbed.lab.backends import Backend
from testbed.lab.child import Child
from testbed.lab.desk import Desk
from testbed.lab.hands import Hand
from testbed.lab.hands.cuts import Cuts
from testbed.lab.hands.flows import Flows
from testbed.lab.hands.impairments import Impairments
from testbed.lab.hands.load import Load
from testbed.lab.hands.power import Switchboard
from testbed.lab.hands.queues import Queues
from testbed.lab.hands.sieves import Sieves
from testbed.lab.hands.spoiling import Spoiling
from testbed.lab.hands.swaps import Swaps
from testbed.lab.impair.means import Lacks
from testbed.lab.impair.stages import Stages
from testbed.lab.injector import Injector
from testbed.lab.network import Network
from testbed.lab.program import Power
from testbed.lab.timers import Timers
from testbed.lab.watch import PortWatch


class Rig:
    def __init__(
        self, network: Network, backend: Backend, journal_fd: int, announce: Callable[[Power], None]
    ) -> None:
        """Lays the fabric's standing delays and queues. `announce` tells the nodes' programs."""
        self._network, self._journal_fd, self._announce = network, journal_fd, announce
        fabric = network.site.fabric
        self.timers, self._stages = Timers(), Stages(fabric.mtu, self._start_own)
        self._impairments = Impairments(network, self._stages, self.timers)
        self._impairments.lay_standing_delays()
        self._queues, self._flows = Queues(network), Flows(self._start_own)
        writer, hands = journal.Writer(journal_fd), self._hands(backend)
        self.injector = Injector(network, writer, hands, self.timers, self._queues.count)
        self.ports = PortWatch(
            network, writer, self.timers.lock, self._impairments.lose_held_frames
        )
        self.desk = Desk(fabric, self.injector, self.timers, self.ports)

    def play(self, timetable: Timetable) -> dict[str, str]:
        scheduling = "real-time" if self.injector.play(timetable) else "best effort"
        with self.timers.lock:
            self._impairments.verify_all()
            self._flows.verify_all()
        return {"injector": scheduling, **self._impairments.mechanisms, **self._queues.mechanisms}

    def lacks(self) -> Lacks:
        with self.timers.lock:
            return self._stages.lacks

    def traffic(self) -> journal.Traffic:
        with self.timers.lock:
            return self._queues.count(self._network.site.fabric.links)

    def _hands(self, backend: Backend) -> dict[type[Action], Hand]:
        site = self._network.site
        switchboard = Switchboard(site, backend, self._on_power)
        load = Load(site.fabric, self._start_own)
        return {
            Sever: Cuts(self._network, switchboard, self.timers, self._impairments),
            Impair: self._impairments,
            Sift: Sieves(self._network),
            Cross: Swaps(self._network, self._impairments.follow),
            Misset: self._queues,
            Send: self._flows,
            Pause: switchboard,
            Burn: load,
            Saturate: load,
            Spoil: Spoiling(site.fabric),
        }

    def _start_own(self, name: str, module: str) -> Child:
        child = Child(name, module, self._journal_fd)
        child.tell((self._network.site, None))
        return child

    def _on_power(self, power: Power) -> None:
        self._announce(power)
        self._flows.on_power(power)
