"""Degrades the readings of a link's modelled optical modules while a fault is in force."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from testbed.fabric.graph import Fabric, Port
from testbed.fabric.physical import Wear
from testbed.faults.fault import Fault
from testbed.faults.wear import Decline
from testbed.inject.timers import Timers
from testbed.runtime.optical_modules import OpticalModules


class ModuleWear:
    def __init__(self, fabric: Fabric, timers: Timers) -> None:
        self._fabric, self._timers, self._modules = fabric, timers, OpticalModules(fabric)
        self._active: dict[Port, dict[int, Wear]] = defaultdict(dict)

    def start(self, fault: Fault) -> None:
        if fault.decline:
            self._step(fault, time.monotonic_ns(), fault.decline)

    def end(self, fault: Fault) -> None:
        self._timers.cancel((ModuleWear, fault.id))
        for port in self._ends(fault) if fault.decline else ():
            self._active[port].pop(fault.id, None)
            self._modules.set(port, self._active[port].values())

    def _step(self, fault: Fault, onset_ns: int, decline: Sequence[Decline]) -> None:
        for port, wear in zip(self._ends(fault), (decline[0].near, decline[0].far), strict=True):
            self._active[port][fault.id] = wear
            self._modules.set(port, self._active[port].values())
        if later := decline[1:]:
            step = partial(self._step, fault, onset_ns, later)
            self._timers.set((ModuleWear, fault.id), onset_ns + later[0].after_ns, step)

    def _ends(self, fault: Fault) -> tuple[Port, Port]:
        (near,) = fault.ports(self._fabric)
        return near, self._fabric.peer(near)
