"""Decides when to drain a link whose optical modules count errors. It does no I/O."""

from collections import Counter

from testbed import journal
from testbed.fabric.graph import Link, Port
from testbed.health.module_history import CONFIRMING_READINGS, ModuleHistories, bit_error_reasons
from testbed.journal.telemetry import Policy
from testbed.runtime.drain_orders import DrainOrder

_CLEAN_READINGS = 8


class Drainer:
    def __init__(self, policy: Policy) -> None:
        self._policy, self._histories = policy, ModuleHistories()
        self._failing_readings: Counter[int] = Counter()
        self._clean_readings: Counter[int] = Counter()
        """By port id, the consecutive readings that were failing, and that were clean."""
        self._drained: set[Link] = set()

    def on_reading(self, port: Port, reading: journal.Optics) -> DrainOrder | None:
        """The order that this reading calls for. It is repeated while its condition holds."""
        errors, link = bit_error_reasons(self._histories.judge(reading)), port.link
        if not reading.ber:  # a dark port counts no errors
            return None
        failing = bool(errors) and errors[0].verdict == "replace"
        self._failing_readings[port.id] = (self._failing_readings[port.id] + 1) * failing
        self._clean_readings[port.id] = (self._clean_readings[port.id] + 1) * (not errors)
        if self._failing_readings[port.id] >= CONFIRMING_READINGS:
            self._drained.add(link)
            return DrainOrder(
                self._policy, link.index, f"{port.node} port {port.name}: {errors[0].text}"
            )
        cleared = (
            min(self._clean_readings[port.id], self._clean_readings[port.id ^ 1]) >= _CLEAN_READINGS
        )
        if cleared and link in self._drained and self._policy == "route-around":
            return DrainOrder(self._policy, link.index, "its errors have cleared", lifted=True)
        return None
