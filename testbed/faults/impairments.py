"""The base classes of impairments: faults that leave a link up and make it worse."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Annotated

from testbed.fabric.graph import Link
from testbed.faults.actions import Fatal, Harmless, Impair, Level
from testbed.faults.families import Family
from testbed.faults.fault import Fault
from testbed.faults.kind import Context, DirectedFault
from testbed.faults.quality import Quality
from testbed.faults.targets import named_port
from testbed.spec import limits
from testbed.spec.units import TIME, US, Duration

FrameDelay = Annotated[Duration, TIME.between(US, limits.DELAY_NS)]


class Impairment(DirectedFault):
    family = Family.IMPAIRMENT

    def random_stream(self, context: Context) -> Random:
        return context.random_stream(self.kind, self.link, self.direction, self.at)


class SteadyImpairment(Impairment):
    """An impairment that stays the same for as long as it lasts."""

    @abstractmethod
    def quality(self, link: Link) -> Quality:
        """What each affected direction of `link` does to its frames."""

    def expand(self, context: Context) -> Iterator[Fault]:
        stream = self.random_stream(context)
        quality = self.quality(named_port(self.link, context.fabric, "link").link)
        for at_ns in self.onsets(context):
            action = self._action(quality, stream.getrandbits(64))
            yield Fault(self.kind, self.link, self.direction, at_ns, self.duration, action=action)

    def _action(self, quality: Quality, seed: int) -> Impair:
        if quality == Quality():
            return Harmless()
        levels = (Level(0, replace(quality, seed=seed)),)
        return (Fatal if quality.loss == 1 else Impair)(levels)
