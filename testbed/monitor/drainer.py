"""The policy that takes a link out of use when its modules count errors. It has no I/O."""

from collections import Counter

from testbed import journal
from testbed.fabric.graph import Link, Port
from testbed.health.module_history import CONFIRMING_READINGS, ModuleHistories, bit_error_reasons
from testbed.journal.telemetry import Policy
from testbed.runtime.drain_orders import DrainOrder

_CLEAR_READINGS = 8


class Drainer:
    def __init__(self, policy: Policy) -> None:
        self._policy, self._histories = policy, ModuleHistories()
        self._condemned: Counter[int] = Counter()
        self._clear: Counter[int] = Counter()
        """By port, for how many readings running it has been so."""
        self._ordered: set[Link] = set()

    def on_reading(self, port: Port, reading: journal.Optics) -> DrainOrder | None:
        """An order is given again for as long as it holds."""
        errors, link = bit_error_reasons(self._histories.judge(reading)), port.link
        if not reading.ber:  # a dark port counts no errors
            return None
        failing = bool(errors) and errors[0].verdict == "replace"
        self._condemned[port.id] = (self._condemned[port.id] + 1) * failing
        self._clear[port.id] = (self._clear[port.id] + 1) * (not errors)
        if self._condemned[port.id] >= CONFIRMING_READINGS:
            self._ordered.add(link)
            return DrainOrder(
                self._policy, link.index, f"{port.node} port {port.name}: {errors[0].text}"
            )
        cleared = min(self._clear[port.id], self._clear[port.id ^ 1]) >= _CLEAR_READINGS
        if cleared and link in self._ordered and self._policy == "route-around":
            return DrainOrder(self._policy, link.index, "its errors have cleared", lifted=True)
        return None
