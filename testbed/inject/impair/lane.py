"""One direction of a cable. It is in the state of all the impairments that it holds."""

from collections.abc import Hashable
from dataclasses import replace
from random import Random as Stream

from testbed.dataplane.cable import Cable
from testbed.fabric.graph import Port
from testbed.faults.quality import Quality, compose
from testbed.inject.impair import Stage
from testbed.inject.impair.stages import Slot, Stages
from testbed.spec.mechanisms import Means

_LAST_TO_FIRST = (Slot("netem", copies=True), Slot("netem"), Slot("relay"), Slot("bpf"))


class Lane:
    """Where `means` is None, it is the sending port's shaper that acts."""

    def __init__(self, cable: Cable, sender: Port, stages: Stages) -> None:
        self._cable, self._sender, self._make = cable, sender, stages.make
        self._stages: dict[Slot, Stage] = {}
        self._set: dict[Slot, Quality] = {}
        self._holds: dict[Hashable, tuple[Slot | None, Quality]] = {}

    def prepare(self, means: Means | None, quality: Quality) -> str:
        """Returns the name of the mechanism."""
        if means is None:
            return "htb"
        if (slot := Slot.of(means, quality)) not in self._stages:
            self._stages[slot] = self._make(slot, self._sender)
            self._stages[slot].siding.lead_to(self._cable.destination(self._sender.side))
        stage = self._stages[slot]
        stage.prepare(self._together([quality, *self._held_in(slot)]))
        return stage.mechanism

    def hold(self, key: Hashable, means: Means | None, quality: Quality) -> None:
        self._holds[key] = Slot.of(means, quality) if means else None, quality
        self.apply()

    def release(self, key: Hashable) -> None:
        self._holds.pop(key, None)
        self.apply()

    def cut(self) -> None:
        """Lose the frames that its stages hold, even a stage whose impairment has ended."""
        for stage in self._stages.values():
            stage.cut()

    def finish_cut(self) -> None:
        for stage in self._stages.values():
            stage.finish_cut()

    def verify(self) -> None:
        self._cable.verify()
        for stage in self._stages.values():
            stage.verify()

    def apply(self) -> None:
        """A stage that is no longer needed still delivers the frames that it has."""
        side, entrance = self._sender.side, None
        for slot in _LAST_TO_FIRST:
            if not (qualities := self._held_in(slot)):
                self._set.pop(slot, None)
                continue
            stage, quality = self._stages[slot], self._together(qualities)
            if quality != self._set.get(slot):
                stage.set(quality)
                self._set[slot] = quality
            stage.siding.lead_to(entrance or self._cable.destination(side))
            entrance = stage.siding.entrance
        self._cable.divert(side, entrance)
        self._cable.set_rate(side, compose(self._held_in(None)).rate_bps)

    def _held_in(self, slot: Slot | None) -> list[Quality]:
        return [quality for held_in, quality in self._holds.values() if held_in == slot]

    def _together(self, qualities: list[Quality]) -> Quality:
        """With a seed of this direction's own, or both would lose the same frames."""
        quality = compose(qualities)
        return replace(quality, seed=Stream(2 * quality.seed + self._sender.side).getrandbits(64))
