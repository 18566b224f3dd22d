"""The chain of stages on one direction of a cable. It applies all the impairments in force."""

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


class Pipeline:
    """A mechanism of None stands for the sending port's shaper, which sets the rate."""

    def __init__(self, cable: Cable, sender: Port, stages: Stages) -> None:
        self._cable, self._sender, self._make = cable, sender, stages.make
        self._stages: dict[Slot, Stage] = {}
        self._set: dict[Slot, Quality] = {}
        self._active: dict[Hashable, tuple[Slot | None, Quality]] = {}

    def prepare(self, means: Means | None, quality: Quality) -> str:
        """Make the stage that this impairment needs. Returns the name of its mechanism."""
        if means is None:
            return "htb"
        if (slot := Slot.of(means, quality)) not in self._stages:
            self._stages[slot] = self._make(slot, self._sender)
            self._stages[slot].divert.lead_to(self._cable.destination(self._sender.side))
        stage = self._stages[slot]
        stage.prepare(self._combined([quality, *self._qualities_in(slot)]))
        return stage.mechanism

    def add(self, key: Hashable, means: Means | None, quality: Quality) -> None:
        self._active[key] = Slot.of(means, quality) if means else None, quality
        self.apply()

    def remove(self, key: Hashable) -> None:
        self._active.pop(key, None)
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
        """Set and chain the stages. One that is no longer needed still delivers its frames."""
        side, entrance = self._sender.side, None
        for slot in _LAST_TO_FIRST:
            if not (qualities := self._qualities_in(slot)):
                self._set.pop(slot, None)
                continue
            stage, quality = self._stages[slot], self._combined(qualities)
            if quality != self._set.get(slot):
                stage.set(quality)
                self._set[slot] = quality
            stage.divert.lead_to(entrance or self._cable.destination(side))
            entrance = stage.divert.entrance
        self._cable.divert(side, entrance)
        self._cable.set_rate(side, compose(self._qualities_in(None)).rate_bps)

    def _qualities_in(self, slot: Slot | None) -> list[Quality]:
        return [quality for its_slot, quality in self._active.values() if its_slot == slot]

    def _combined(self, qualities: list[Quality]) -> Quality:
        """All the qualities as one. Each direction has its own seed, so they lose other frames."""
        quality = compose(qualities)
        return replace(quality, seed=Stream(2 * quality.seed + self._sender.side).getrandbits(64))
