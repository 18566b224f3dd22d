"""Loads cores and saturates links, through a program that starts when a fault first needs it."""

import os
from collections.abc import Collection

from testbed.faults.actions import CpuLoad, Saturate
from testbed.faults.fault import Fault
from testbed.inject.effects import Effect, Effects
from testbed.inject.helper import Helper
from testbed.inject.programs.stress import Load, StressRequest
from testbed.spec import limits


class Stress(Effect):
    actions = (CpuLoad, Saturate)

    def __init__(self, lab: Effects) -> None:
        self._fabric = lab.network.site.fabric
        self._in_force: dict[int, Fault] = {}
        self._prepared: set[int] = set()
        self._reserve = Load(0, frozenset())
        self._program = Helper(lambda: lab.launch("load", "testbed.inject.programs.stress"))

    def prepare(self, fault: Fault) -> None:
        """Loops and sockets are made now, since making them would hold the injector up."""
        if fault.id not in self._prepared:
            self._prepared.add(fault.id)
            more = self._load_of([fault])
            cores = min(self._reserve.cores + more.cores, limits.BUSY_CORES)
            self._reserve = Load(cores, self._reserve.links | more.links)
            self._send_request()
            self._program.wait_until_done()

    def start(self, fault: Fault) -> None:
        self._in_force[fault.id] = fault
        self._send_request()

    def end(self, fault: Fault) -> None:
        self._in_force.pop(fault.id, None)
        self._send_request()

    def verify(self, fault: Fault) -> None:
        self._program.wait_until_done()

    def _send_request(self) -> None:
        self._program.request(StressRequest(self._load_of(self._in_force.values()), self._reserve))

    def _load_of(self, faults: Collection[Fault]) -> Load:
        all_cores = len(os.sched_getaffinity(0))
        return Load(
            sum(f.action.cores or all_cores for f in faults if isinstance(f.action, CpuLoad)),
            frozenset(port.link.index for f in faults for port in f.ports(self._fabric)),
        )
