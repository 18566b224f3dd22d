"""Starts and ends background flows, and holds back those of a host that is not running."""

from typing import NamedTuple, cast

from testbed.faults.actions import SendFlows
from testbed.faults.fault import Fault
from testbed.inject.effects import Effect, Effects
from testbed.inject.effects.power import NodePower
from testbed.inject.helper import Helper
from testbed.runtime.program import Power


class FlowsRequest(NamedTuple):
    """All that the background flows' program is to do from now on."""

    sends: dict[int, SendFlows]
    """The flows to run, by fault id."""
    stopped: frozenset[str]
    """The hosts that are not running."""


class BackgroundFlows(Effect):
    actions = (SendFlows,)

    def __init__(self, lab: Effects) -> None:
        self._program = Helper(
            lambda: lab.launch("background flows", "testbed.inject.programs.background_flows")
        )
        self._in_force: dict[int, SendFlows] = {}
        self._stopped: set[str] = set()
        lab.get(NodePower).listeners.append(self._on_power)

    def prepare(self, fault: Fault) -> None:
        self._program.start()

    def start(self, fault: Fault) -> None:
        self._in_force[fault.id] = cast(SendFlows, fault.action)
        self._send_request()

    def end(self, fault: Fault) -> None:
        self._in_force.pop(fault.id, None)
        self._send_request()

    def verify(self, fault: Fault) -> None:
        self._program.wait_until_done()

    def verify_all(self) -> None:
        """Raise if the flows that are still in force have lost their program."""
        if self._in_force:
            self._send_request()
        self._program.wait_until_done()

    def _on_power(self, power: Power) -> None:
        if power.software == (power.node in self._stopped):
            self._stopped ^= {power.node}
            if self._in_force:
                self._program.wait_until_done()  # Its replies would pile up otherwise.
                self._send_request()

    def _send_request(self) -> None:
        self._program.request(FlowsRequest(self._in_force, frozenset(self._stopped)))
