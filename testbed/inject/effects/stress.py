"""Busies cores and fills links, through a program that is started when a fault first needs it."""

import os
from collections.abc import Callable, Collection

from testbed.fabric.graph import Fabric
from testbed.faults.actions import CpuLoad
from testbed.faults.fault import Fault
from testbed.inject.effects.helper import Helper
from testbed.inject.programs.stress import Demand, Work
from testbed.runtime.child import Child
from testbed.spec import limits


class Stress:
    def __init__(self, fabric: Fabric, launch: Callable[[str, str], Child]) -> None:
        self._fabric = fabric
        self._in_force: dict[int, Fault] = {}
        self._prepared: set[int] = set()
        self._reserve = Work(0, frozenset())
        self._loader = Helper(lambda: launch("load", "testbed.inject.programs.stress"))

    def prepare(self, fault: Fault) -> None:
        """Loops and sockets are made now, since making them would hold the injector up."""
        if fault.id not in self._prepared:
            self._prepared.add(fault.id)
            more = self._load_of([fault])
            cores = min(self._reserve.cores + more.cores, limits.BUSY_CORES)
            self._reserve = Work(cores, self._reserve.links | more.links)
            self._demand()
            self._loader.wait_until_met()

    def start(self, fault: Fault) -> None:
        self._in_force[fault.id] = fault
        self._demand()

    def end(self, fault: Fault) -> None:
        self._in_force.pop(fault.id, None)
        self._demand()

    def verify(self, fault: Fault) -> None:
        self._loader.wait_until_met()

    def _demand(self) -> None:
        self._loader.demand(Demand(self._load_of(self._in_force.values()), self._reserve))

    def _load_of(self, faults: Collection[Fault]) -> Work:
        all_cores = len(os.sched_getaffinity(0))
        return Work(
            sum(f.action.cores or all_cores for f in faults if isinstance(f.action, CpuLoad)),
            frozenset(port.link.index for f in faults for port in f.ports(self._fabric)),
        )
