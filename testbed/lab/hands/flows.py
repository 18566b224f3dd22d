"""Starts and ends background flows, and holds back those of a host that is not running."""

from collections.abc import Callable
from typing import NamedTuple, cast

from testbed.faults.actions import Send
from testbed.faults.fault import Fault
from testbed.lab.child import Child
from testbed.lab.hands.errand import Errand
from testbed.lab.program import Power


class Demand(NamedTuple):
    sends: dict[int, Send]
    """By fault."""
    stopped: frozenset[str]


class Flows:
    def __init__(self, launch: Callable[[str, str], Child]) -> None:
        self._tenants = Errand(lambda: launch("background flows", "testbed.lab.tenants"))
        self._in_force: dict[int, Send] = {}
        self._stopped: set[str] = set()

    def prepare(self, fault: Fault) -> None:
        self._tenants.start()

    def start(self, fault: Fault) -> None:
        self._in_force[fault.id] = cast(Send, fault.action)
        self._demand()

    def end(self, fault: Fault) -> None:
        self._in_force.pop(fault.id, None)
        self._demand()

    def verify(self, fault: Fault) -> None:
        self._tenants.wait_until_met()

    def verify_all(self) -> None:
        """Raise if the flows that are still in force have lost their program."""
        if self._in_force:
            self._demand()
        self._tenants.wait_until_met()

    def on_power(self, power: Power) -> None:
        if power.software == (power.node in self._stopped):
            self._stopped ^= {power.node}
            if self._in_force:
                self._tenants.wait_until_met()  # or its answers would pile up
                self._demand()

    def _demand(self) -> None:
        self._tenants.demand(Demand(self._in_force, frozenset(self._stopped)))
