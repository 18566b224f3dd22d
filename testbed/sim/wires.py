"""The true state of the cables and of the nodes' power. Only the injector changes it."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from testbed.detect.wire import FRAME_BYTES
from testbed.fabric.graph import Fabric, Link, Port


@dataclass(frozen=True)
class FrameLoss:
    """How one direction of a link loses frames."""

    chance_by_size: Callable[[int], float]
    """The chance that a frame of this many bytes is lost, apart from bursts."""
    burst_share: float = 0
    """The share of all frames that fall within a burst."""
    burst_memory: float = 0
    """How much of being in a burst carries over from one frame to the next."""
    density: float = 1

    def ratio(self, size: int) -> float:
        return either(self.chance_by_size(size), self.burst_share * self.density)

    def after_a_loss(self, size: int, frames_later: float) -> float:
        """The chance of losing a frame that follows a lost one."""
        return self._later(size, self._in_burst_if_lost(size), frames_later)

    def after_a_gap(self, size: int, frames_later: float) -> float:
        """The chance of losing a frame that follows the first to arrive after a gap."""
        arrives_in_burst = self._in_burst(self._in_burst_if_lost(size), 1) * (1 - self.density)
        arrives = (1 - self.after_a_loss(size, 1)) / (1 - self.chance_by_size(size) or 1)
        return self._later(size, arrives_in_burst / arrives if arrives else 1, frames_later)

    def after_an_arrival(self, size: int) -> float:
        ratio = self.ratio(size)
        return ratio * (1 - self.after_a_loss(size, 1)) / (1 - ratio) if ratio < 1 else 1

    def _in_burst_if_lost(self, size: int) -> float:
        lost_in_burst = self.burst_share * either(self.chance_by_size(size), self.density)
        return lost_in_burst and lost_in_burst / self.ratio(size)

    def _in_burst(self, chance_now: float, frames_later: float) -> float:
        remembered: float = max(0, self.burst_memory) ** frames_later
        return self.burst_share + (chance_now - self.burst_share) * remembered

    def _later(self, size: int, in_burst_now: float, frames_later: float) -> float:
        in_burst = self._in_burst(in_burst_now, frames_later)
        return either(self.chance_by_size(size), in_burst * self.density)


def either(one: float, other: float) -> float:
    return one + other * (1 - one)


class Wires:
    def __init__(self, fabric: Fabric, cable_ns: int, seed: int) -> None:
        self.cut: set[Port] = set()
        """The ports whose outgoing frames are all lost."""
        self.black_holes: set[Port] = set()
        """The ports that lose the jobs' packets, and pass control frames."""
        self.loss: dict[Port, FrameLoss] = {}
        self.rate_bps: dict[Port, int] = {}
        """The ports that run below their link's rate."""
        self.stopped: set[str] = set()
        """The nodes whose software is not running."""
        self._delay_ns, self._cable_ns, self._seed = fabric.physical.delay_ns, cable_ns, seed
        self._streams: dict[tuple[Port, str], Random] = {}
        self._lost_last: set[tuple[Port, str]] = set()

    def delay_ns(self, link: Link) -> int:
        return self._delay_ns.get(link, self._cable_ns)

    def passes_control(self, port: Port, purpose: str, *, amid_data: bool) -> bool:
        """Whether one control frame gets across. Amid a job's data, no burst spans two of them."""
        if port in self.cut:
            return False
        if (loss := self.loss.get(port)) is None:
            return True
        if (key := (port, purpose)) not in self._streams:
            self._streams[key] = Random(f"{self._seed}/{purpose}/{port.id}")
        chance = loss.ratio(FRAME_BYTES)
        if loss.burst_share and not amid_data:
            chance = loss.after_an_arrival(FRAME_BYTES)
            if key in self._lost_last:
                chance = loss.after_a_loss(FRAME_BYTES, 1)
        lost = self._streams[key].random() < chance
        (self._lost_last.add if lost else self._lost_last.discard)(key)
        return not lost
