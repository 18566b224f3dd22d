"""Applies impairments to links, and the standing delays that the topology gives them."""

import time
from collections.abc import Sequence
from functools import partial
from typing import cast

from testbed.errors import MachineError
from testbed.fabric.graph import Link, Port
from testbed.faults.actions import Impair, Level, senders
from testbed.faults.fault import Fault
from testbed.faults.quality import Quality
from testbed.inject.effects import Effect, Effects, MechanismError
from testbed.inject.impair import mechanisms
from testbed.inject.impair.pipeline import Pipeline
from testbed.inject.impair.stages import Stages
from testbed.spec.mechanisms import Means


class Impairments(Effect):
    actions = (Impair,)

    def __init__(self, lab: Effects) -> None:
        self._fabric, self._cables = lab.network.site.fabric, lab.network.cables
        self._timers = lab.timers
        self.stages = Stages(self._fabric.mtu, lab.launch)
        self.mechanisms: dict[str, str] = {}
        """The mechanism that each fault kind has used, for the manifest."""
        self._pipelines: dict[Port, Pipeline] = {}
        self._chosen: dict[int, Means | None] = {}
        """The mechanism for each prepared fault, by its id."""

    def apply_standing_delays(self) -> None:
        if delays_ns := self._fabric.physical.delay_ns:
            mechanisms.require(self._fabric, [], self.stages.lacks)
        for link, delay_ns in delays_ns.items():
            quality = Quality(delay_ns=delay_ns)
            means = mechanisms.best("delay", [quality], self._fabric, self.stages.lacks)
            for pipeline in map(self._pipeline, self._fabric.ends(link)):
                self.mechanisms["delay"] = pipeline.prepare(means, quality)
                pipeline.add("standing", means, quality)

    def prepare(self, fault: Fault) -> None:
        mechanisms.require(self._fabric, [fault], self.stages.lacks)
        if qualities := [level.quality for level in _levels(fault)]:
            means = mechanisms.best(fault.kind, qualities, self._fabric, self.stages.lacks)
            self._chosen[fault.id] = means
            for pipeline in self._pipelines_of(fault):
                self.mechanisms[fault.kind] = pipeline.prepare(means, qualities[0])

    def start(self, fault: Fault) -> None:
        if levels := _levels(fault):
            self._step(fault, time.monotonic_ns(), levels)

    def end(self, fault: Fault) -> None:
        self._timers.cancel(fault.id)
        for pipeline in self._pipelines_of(fault):
            pipeline.remove(fault.id)

    def verify(self, fault: Fault) -> None:
        """A stage that has misbehaved does not keep a fault in force once its cable is clear."""
        for sender in senders(fault, self._fabric) if _levels(fault) else ():
            self._cables[sender.link].verify()
        try:
            for pipeline in self._pipelines_of(fault):
                pipeline.verify()
        except MachineError as error:
            raise MechanismError(str(error)) from None

    def cable_moved(self, sender: Port) -> None:
        """The port's cable has been plugged in elsewhere, which loses the frames in it."""
        if pipeline := self._pipelines.get(sender):
            pipeline.cut()
            pipeline.finish_cut()
            pipeline.apply()

    def cut(self, fault: Fault) -> None:
        """This fault has cut its links, so the frames that a delay holds on them are lost."""
        for pipeline in self._pipelines_cut_by(fault):
            pipeline.cut()

    def finish_cut(self, fault: Fault) -> None:
        """Do the slow part of `cut`, which must come before the links carry frames again."""
        for pipeline in self._pipelines_cut_by(fault):
            pipeline.finish_cut()

    def lose_held_frames(self, link: Link) -> None:
        """One of this link's ports was taken down by hand, which is a cut like any other."""
        pipelines = [
            self._pipelines[end] for end in self._fabric.ends(link) if end in self._pipelines
        ]
        for pipeline in pipelines:
            pipeline.cut()
        for pipeline in pipelines:
            pipeline.finish_cut()

    def verify_all(self) -> None:
        for pipeline in self._pipelines.values():
            pipeline.verify()

    def _step(self, fault: Fault, onset_ns: int, levels: Sequence[Level]) -> None:
        """Apply the first of these levels, and set a timer for the next."""
        for pipeline in self._pipelines_of(fault):
            pipeline.add(fault.id, self._chosen[fault.id], levels[0].quality)
        if later := levels[1:]:
            step = partial(self._step, fault, onset_ns, later)
            self._timers.set(fault.id, onset_ns + later[0].after_ns, step)

    def _pipelines_of(self, fault: Fault) -> list[Pipeline]:
        return list(map(self._pipeline, senders(fault, self._fabric))) if _levels(fault) else []

    def _pipelines_cut_by(self, fault: Fault) -> list[Pipeline]:
        ends = (
            fault.ports(self._fabric) if fault.mode == "one-way" else senders(fault, self._fabric)
        )
        return [self._pipelines[sender] for sender in ends if sender in self._pipelines]

    def _pipeline(self, sender: Port) -> Pipeline:
        if sender not in self._pipelines:
            self._pipelines[sender] = Pipeline(self._cables[sender.link], sender, self.stages)
        return self._pipelines[sender]


def _levels(fault: Fault) -> tuple[Level, ...]:
    return cast(Impair, fault.action).levels
