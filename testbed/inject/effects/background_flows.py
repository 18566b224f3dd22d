"""Starts and ends background flows, and holds back those of a host that is not running."""

from collections.abc import Callable
from typing import NamedTuple, cast

from testbed.faults.actions import SendFlows
from testbed.faults.fault import Fault
from testbed.inject.effects.helper import Helper
from testbed.runtime.child import Child
from testbed.runtime.program import Power


class Demand(NamedTuple):
    sends: dict[int, SendFlows]
    """By fault."""
    stopped: frozenset[str]


class BackgroundFlows:
    def __init__(self, launch: Callable[[str, str], Child]) -> None:
        self._tenants = Helper(
            lambda: launch("background flows", "testbed.inject.programs.background_flows")
        )
        self._in_force: dict[int, SendFlows] = {}
        self._stopped: set[str] = set()

    def prepare(self, fault: Fault) -> None:
        self._tenants.start()

    def start(self, fault: Fault) -> None:
        self._in_force[fault.id] = cast(SendFlows, fault.action)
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
