"""Busies cores and fills links, through a program that is started when a fault first needs it."""

import os
from collections.abc import Callable

from testbed.fabric.graph import Fabric
from testbed.faults.fault import Fault
from testbed.faults.stress import Burn
from testbed.lab.child import Child
from testbed.lab.hands.errand import Errand
from testbed.lab.loader import Demand


class Load:
    def __init__(self, fabric: Fabric, launch: Callable[[str, str], Child]) -> None:
        self._fabric = fabric
        self._in_force: dict[int, Fault] = {}
        self._loader = Errand(lambda: launch("load", "testbed.lab.loader"))

    def prepare(self, fault: Fault) -> None:
        self._loader.start()

    def start(self, fault: Fault) -> None:
        self._in_force[fault.id] = fault
        self._demand()

    def end(self, fault: Fault) -> None:
        del self._in_force[fault.id]
        self._demand()

    def verify(self, fault: Fault) -> None:
        self._loader.wait_until_met()

    def _demand(self) -> None:
        faults, all_cores = self._in_force.values(), len(os.sched_getaffinity(0))
        cores = sum(f.action.cores or all_cores for f in faults if isinstance(f.action, Burn))
        links = frozenset(port.link.index for f in faults for port in f.ports(self._fabric))
        self._loader.demand(Demand(cores, links))
