"""Puts defects into hosts' modelled accelerators, and takes them out."""

import time
from typing import cast

from testbed.faults.actions import GpuDefect
from testbed.faults.fault import Fault
from testbed.inject.effects import Effect, Effects
from testbed.runtime.gpu_defects import Defect, Defects


class GpuDefects(Effect):
    actions = (GpuDefect,)

    def __init__(self, lab: Effects) -> None:
        self._fabric = lab.network.site.fabric
        self._hosts: dict[str, Defects] = {}
        self._slots: dict[int, int] = {}

    def prepare(self, fault: Fault) -> None:
        if fault.target not in self._hosts:
            self._hosts[fault.target] = Defects.of(self._fabric, fault.target)

    def start(self, fault: Fault) -> None:
        action = cast(GpuDefect, fault.action)
        defect = Defect(fault.kind, action.amount, action.ratio, action.seed, time.monotonic_ns())
        self._slots[fault.id] = self._hosts[fault.target].add(defect)

    def end(self, fault: Fault) -> None:
        if fault.id in self._slots:
            self._hosts[fault.target].remove(self._slots.pop(fault.id))

    def verify(self, fault: Fault) -> None:
        """A write to memory cannot be refused."""
