"""All that acts on a network once it is built: the injector, its hands, and the desk before it."""

from collections.abc import Callable

from testbed import journal
from testbed.dataplane.backends import Backend
from testbed.dataplane.by_hand.watch import PortWatch
from testbed.dataplane.network import Network
from testbed.faults.actions import (
    CpuLoad,
    DropMatching,
    GpuDefect,
    Impair,
    Pause,
    Saturate,
    SendFlows,
    SetQueue,
    SwapCables,
)
from testbed.faults.fault import Action, CutLinks, Timetable
from testbed.inject.effects import Effect
from testbed.inject.effects.background_flows import BackgroundFlows
from testbed.inject.effects.cuts import Cuts
from testbed.inject.effects.gpu_defects import GpuDefects
from testbed.inject.effects.impairments import Impairments
from testbed.inject.effects.packet_filters import PacketFilters
from testbed.inject.effects.power import NodePower
from testbed.inject.effects.queues import Queues
from testbed.inject.effects.stress import Stress
from testbed.inject.effects.swaps import Swaps
from testbed.inject.impair.mechanisms import Lacks
from testbed.inject.impair.stages import Stages
from testbed.inject.injector import Injector
from testbed.inject.live_schedule import LiveSchedule
from testbed.inject.timers import Timers
from testbed.runtime.child import Child
from testbed.runtime.program import Power


class FaultInjection:
    def __init__(
        self, network: Network, backend: Backend, journal_fd: int, announce: Callable[[Power], None]
    ) -> None:
        """Lays the fabric's standing delays and queues. `announce` tells the nodes' programs."""
        self._network, self._journal_fd, self._announce = network, journal_fd, announce
        fabric = network.site.fabric
        self.timers, self._stages = Timers(), Stages(fabric.mtu, self._start_own)
        self._impairments = Impairments(network, self._stages, self.timers)
        self._impairments.lay_standing_delays()
        self._queues, self._flows = Queues(network), BackgroundFlows(self._start_own)
        writer, hands = journal.Writer(journal_fd), self._hands(backend)
        self.injector = Injector(network, writer, hands, self.timers, self._queues.count)
        self.ports = PortWatch(
            network, writer, self.timers.lock, self._impairments.lose_held_frames
        )
        self.desk = LiveSchedule(fabric, self.injector, self.timers, self.ports)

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

    def _hands(self, backend: Backend) -> dict[type[Action], Effect]:
        site = self._network.site
        switchboard = NodePower(site, backend, self._on_power)
        load = Stress(site.fabric, self._start_own)
        return {
            CutLinks: Cuts(self._network, switchboard, self.timers, self._impairments),
            Impair: self._impairments,
            DropMatching: PacketFilters(self._network),
            SwapCables: Swaps(self._network, self._impairments.follow),
            SetQueue: self._queues,
            SendFlows: self._flows,
            Pause: switchboard,
            CpuLoad: load,
            Saturate: load,
            GpuDefect: GpuDefects(site.fabric),
        }

    def _start_own(self, name: str, module: str) -> Child:
        child = Child(name, module, self._journal_fd)
        child.tell((self._network.site, None))
        return child

    def _on_power(self, power: Power) -> None:
        self._announce(power)
        self._flows.on_power(power)
