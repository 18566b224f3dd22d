"""Impairs links, and gives them their standing delays."""

import time
from collections.abc import Sequence
from functools import cached_property, partial
from typing import cast

from testbed.dataplane.network import Network
from testbed.errors import MachineError
from testbed.fabric.graph import Link, Port
from testbed.faults.actions import Impair, Level, senders
from testbed.faults.fault import Fault
from testbed.faults.quality import Quality
from testbed.inject.effects import MechanismError
from testbed.inject.impair import mechanisms
from testbed.inject.impair.lane import Lane
from testbed.inject.impair.stages import Stages
from testbed.inject.timers import Timers
from testbed.spec.mechanisms import Means


class Impairments:
    def __init__(self, network: Network, stages: Stages, timers: Timers) -> None:
        self.mechanisms: dict[str, str] = {}
        """By kind, for the manifest."""
        self._fabric, self._cables = network.site.fabric, network.cables
        self._stages, self._timers = stages, timers
        self._lanes: dict[Port, Lane] = {}

    def lay_standing_delays(self) -> None:
        if delays_ns := self._fabric.physical.delay_ns:
            mechanisms.require(self._fabric, [], self._stages.lacks)
        for link, delay_ns in delays_ns.items():
            setting = self._chosen["delay"], Quality(delay_ns=delay_ns)
            for lane in map(self._lane, self._fabric.ends(link)):
                self.mechanisms["delay"] = lane.prepare(*setting)
                lane.hold("standing", *setting)

    def prepare(self, fault: Fault) -> None:
        mechanisms.require(self._fabric, [fault], self._stages.lacks)
        for lane in self._lanes_of(fault):
            quality = _levels(fault)[0].quality
            self.mechanisms[fault.kind] = lane.prepare(self._chosen.get(fault.kind), quality)

    def start(self, fault: Fault) -> None:
        if levels := _levels(fault):
            self._step(fault, time.monotonic_ns(), levels)

    def end(self, fault: Fault) -> None:
        self._timers.cancel(fault.id)
        for lane in self._lanes_of(fault):
            lane.release(fault.id)

    def verify(self, fault: Fault) -> None:
        """A stage that has misbehaved does not keep a fault in force once its cable is clear."""
        for sender in senders(fault, self._fabric) if _levels(fault) else ():
            self._cables[sender.link].verify()
        try:
            for lane in self._lanes_of(fault):
                lane.verify()
        except MachineError as error:
            raise MechanismError(str(error)) from None

    def follow(self, sender: Port) -> None:
        """Its cable has been plugged in elsewhere, which loses the frames that were in it."""
        if lane := self._lanes.get(sender):
            lane.cut()
            lane.finish_cut()
            lane.apply()

    def cut(self, fault: Fault) -> None:
        """This fault has cut its links, so the frames that a delay holds on them are lost."""
        for lane in self._lanes_cut_by(fault):
            lane.cut()

    def finish_cut(self, fault: Fault) -> None:
        """Do the slow part of `cut`, which must come before the links carry frames again."""
        for lane in self._lanes_cut_by(fault):
            lane.finish_cut()

    def lose_held_frames(self, link: Link) -> None:
        """One of this link's ports was taken down by hand, which is a cut like any other."""
        lanes = [self._lanes[end] for end in self._fabric.ends(link) if end in self._lanes]
        for lane in lanes:
            lane.cut()
        for lane in lanes:
            lane.finish_cut()

    def verify_all(self) -> None:
        for lane in self._lanes.values():
            lane.verify()

    def _step(self, fault: Fault, onset_ns: int, levels: Sequence[Level]) -> None:
        for lane in self._lanes_of(fault):
            lane.hold(fault.id, self._chosen.get(fault.kind), levels[0].quality)
        if later := levels[1:]:
            step = partial(self._step, fault, onset_ns, later)
            self._timers.set(fault.id, onset_ns + later[0].after_ns, step)

    @cached_property
    def _chosen(self) -> dict[str, Means]:
        return mechanisms.choose(self._stages.lacks, self._fabric.physical.impair_with)

    def _lanes_of(self, fault: Fault) -> list[Lane]:
        return list(map(self._lane, senders(fault, self._fabric))) if _levels(fault) else []

    def _lanes_cut_by(self, fault: Fault) -> list[Lane]:
        ends = (
            fault.ports(self._fabric) if fault.mode == "one-way" else senders(fault, self._fabric)
        )
        return [self._lanes[sender] for sender in ends if sender in self._lanes]

    def _lane(self, sender: Port) -> Lane:
        if sender not in self._lanes:
            self._lanes[sender] = Lane(self._cables[sender.link], sender, self._stages)
        return self._lanes[sender]


def _levels(fault: Fault) -> tuple[Level, ...]:
    return cast(Impair, fault.action).levels
