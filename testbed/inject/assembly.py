"""Puts together all that acts on a built network: effects, injector, and the live schedule."""

from collections.abc import Callable

from testbed import journal
from testbed.dataplane.backends import Backend
from testbed.dataplane.by_hand.watch import PortWatch
from testbed.dataplane.network import Network
from testbed.faults.fault import Timetable
from testbed.inject.effects import Effects
from testbed.inject.effects.background_flows import BackgroundFlows
from testbed.inject.effects.impairments import Impairments
from testbed.inject.effects.queues import Queues
from testbed.inject.impair.mechanisms import Lacks
from testbed.inject.injector import Failure, Injector
from testbed.inject.live_schedule import LiveSchedule
from testbed.inject.player import Player, trial_cues
from testbed.inject.timers import Timers
from testbed.runtime.child import Child
from testbed.runtime.program import Power


class FaultInjection:
    def __init__(
        self,
        network: Network,
        backend: Backend,
        journal_fd: int,
        start_program: Callable[[str, str], Child],
        announce_power: Callable[[Power], None],
    ) -> None:
        """This also sets up the delays and queues that the fabric has without any fault."""
        self._site, self._start_program = network.site, start_program
        self.timers, writer = Timers(), journal.Writer(journal_fd)
        effects = Effects(network, backend, self.timers, self._launch, announce_power)
        self._impairments = effects.get(Impairments)
        self._impairments.apply_standing_delays()
        self._queues, self._flows = effects.get(Queues), effects.get(BackgroundFlows)
        self.injector = Injector(network, writer, effects.of, self.timers, self._queues.count)
        self.ports = PortWatch(
            network, writer, self.timers.lock, self._impairments.lose_held_frames
        )
        self.live_schedule = LiveSchedule(self._site.fabric, self.injector, self.ports)

    def play(self, timetable: Timetable) -> dict[str, str]:
        """Play a trial's timetable to its end. Returns the mechanisms used, for the manifest."""
        player = Player(self.injector, trial_cues(self.injector, timetable, self._site.fabric))
        player.play(timetable.zero_ns + timetable.duration_ns, on_failure=_raise)
        with self.timers.lock:
            self.timers.verify()
            self._impairments.verify_all()
            self._flows.verify_all()
        scheduling = "real-time" if player.had_real_time else "best effort"
        return {"injector": scheduling, **self._impairments.mechanisms, **self._queues.mechanisms}

    def unavailable_impairments(self) -> Lacks:
        """The ways to impair a link that this lab cannot use, each with the reason."""
        with self.timers.lock:
            return self._impairments.stages.lacks

    def traffic(self) -> journal.Traffic:
        with self.timers.lock:
            return self._queues.count(self._site.fabric.links)

    def _launch(self, name: str, module: str) -> Child:
        child = self._start_program(name, module)
        child.tell((self._site, None))
        return child


def _raise(failure: Failure) -> None:
    raise failure.error
