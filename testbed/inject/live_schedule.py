"""Takes the orders of a live lab: faults to inject from now on, and to heal.

A fault that could not be undone stays on the books, with the reason, until a later heal undoes it.
"""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from testbed.dataplane.by_hand.watch import PortWatch
from testbed.errors import InputError, MachineError
from testbed.fabric.graph import Fabric, Link
from testbed.faults.fault import Fault
from testbed.inject.injector import Injector
from testbed.inject.timers import Timers

_MOST_FAILURES = 8  # in one error


@dataclass(frozen=True)
class Injection:
    """What one order has come to."""

    number: int
    kinds: list[str]
    targets: list[str]
    in_force: list[int]
    """Its faults, by their ids in the journal."""
    to_come: int
    error: str | None


class Healed(NamedTuple):
    injections: list[int]
    links: list[str]
    """The links whose ports had been changed by hand, and were put back."""


class _Cue(NamedTuple):
    at_ns: int
    starts: bool
    fault_id: int


@dataclass
class _Order:
    number: int
    zero_ns: int
    faults: dict[int, Fault]
    cues: deque[_Cue]
    in_force: list[int] = field(default_factory=list)
    error: str | None = None


class LiveSchedule:
    def __init__(
        self, fabric: Fabric, injector: Injector, timers: Timers, ports: PortWatch
    ) -> None:
        self._fabric, self._injector, self._timers, self._ports = fabric, injector, timers, ports
        self._orders: dict[int, _Order] = {}
        self._numbered = self._faults = 0

    def place(self, schedule: Sequence[Fault], first_ns: int) -> int:
        """Times count from now. Returns the order's number, once `first_ns` has been reached."""
        with self._timers.lock:
            faults = [replace(fault, id=self._faults + n) for n, fault in enumerate(schedule)]
            self._faults += len(faults)
            self._ports.catch_up()
            for fault in faults:
                try:
                    self._injector.prepare(fault)
                except OSError as error:
                    raise MachineError(self._explain(fault, "injected", error)) from None
            self._numbered += 1
            zero_ns = time.monotonic_ns()
            order = _Order(
                self._numbered, zero_ns, {f.id: f for f in faults}, _cues(faults, zero_ns)
            )
            self._orders[order.number] = order
        time.sleep(first_ns / 1e9)
        with self._timers.lock:
            self._advance(order)
            if order.error:
                if not order.in_force:
                    self._orders.pop(order.number, None)
                raise MachineError(order.error)
        return order.number

    def heal(self, which: int | str | None) -> Healed:
        """End one order, those that name a link or node, or all, and put those links' ports back.

        It returns when the links work. Otherwise it heals what it can, and raises what is left.
        """
        with self._timers.lock:
            orders = self._find(which)
            for order in orders:
                order.cues.clear()
            faults = [order.faults[fault_id] for order in orders for fault_id in order.in_force]
        time.sleep(max((fault.training_ns(self._fabric) for fault in faults), default=0) / 1e9)
        with self._timers.lock:
            scope = self._scope(which, orders)
            drifted = [link for link in self._ports.drifted() if link in scope]
            failures = [
                f"{link.name} is not healed: {'; '.join(causes)}"
                for link in drifted
                if (causes := self._ports.restore(link))
            ]
            for order in orders:
                failures += (reasons := self._undo(order))
                if order.in_force:
                    order.error = reasons[0]
                else:
                    self._orders.pop(order.number, None)
        if failures:
            more = len(failures) - _MOST_FAILURES
            shown = failures[:_MOST_FAILURES] + [f"testbed status has {more} more"] * (more > 0)
            raise MachineError(". ".join(shown))
        return Healed([order.number for order in orders], [link.name for link in drifted])

    def outstanding(self) -> list[Fault]:
        with self._timers.lock:
            now_ns = time.monotonic_ns()
            return [
                replace(fault, at_ns=order.zero_ns + fault.at_ns - now_ns)
                for order in self._orders.values()
                for fault in order.faults.values()
                if (order.cues or fault.id in order.in_force)
                and order.zero_ns + fault.end_ns > now_ns
            ]

    def injections(self) -> list[Injection]:
        with self._timers.lock:
            return [
                Injection(
                    order.number,
                    list(dict.fromkeys(fault.kind for fault in order.faults.values())),
                    list(dict.fromkeys(fault.target for fault in order.faults.values())),
                    list(order.in_force),
                    sum(cue.starts for cue in order.cues),
                    order.error,
                )
                for order in self._orders.values()
                if order.in_force or order.cues or order.error
            ]

    def _find(self, which: int | str | None) -> list[_Order]:
        current = [self._orders[injection.number] for injection in self.injections()]
        if which is None:
            return current
        if isinstance(which, int):
            if not 0 < which <= self._numbered:
                raise InputError(f"there has been no injection {which}; see testbed status")
            return [order for order in current if order.number == which]
        if self._names_a_node(which):
            node = self._fabric.node(which).name
            return [o for o in current if any(node in f.nodes for f in o.faults.values())]
        link = self._fabric.port(which).link
        return [
            order
            for order in current
            if any(p.link is link for f in order.faults.values() for p in f.ports(self._fabric))
        ]

    def _names_a_node(self, which: str) -> bool:
        return which in self._fabric.nodes or not (":" in which or "--" in which)

    def _scope(self, which: int | str | None, orders: list[_Order]) -> set[Link]:
        """The links that a heal answers for."""
        if which is None:
            return set(self._fabric.links)
        if isinstance(which, int):
            faults = (fault for order in orders for fault in order.faults.values())
            return {port.link for fault in faults for port in fault.ports(self._fabric)}
        if self._names_a_node(which):
            return {port.link for port in self._fabric.ports[self._fabric.node(which).name]}
        return {self._fabric.port(which).link}

    def _advance(self, order: _Order) -> None:
        """Carry out what is due. An order that cannot go on is undone, and keeps the reason."""
        now_ns = time.monotonic_ns()
        while order.cues and order.cues[0].at_ns <= now_ns:
            cue = order.cues.popleft()
            try:
                if cue.starts:
                    order.in_force.append(cue.fault_id)
                    self._injector.inject(order.faults[cue.fault_id])
                else:
                    self._injector.end(cue.fault_id)
                    order.in_force.remove(cue.fault_id)
            except (InputError, MachineError, OSError) as error:
                verb = "injected" if cue.starts else "ended"
                order.error = self._explain(order.faults[cue.fault_id], verb, error)
                order.cues.clear()
                self._undo(order)
        if order.cues:
            key = (LiveSchedule, order.number)
            self._timers.set(key, order.cues[0].at_ns, partial(self._advance, order))

    def _undo(self, order: _Order) -> list[str]:
        """One fault that stays in force does not keep the others. Returns what went wrong."""
        failures = []
        for fault_id in filter(self._injector.holds, order.in_force):
            try:
                self._injector.end(fault_id)
            except (InputError, MachineError, OSError) as error:
                verb = "undone" if self._injector.holds(fault_id) else "carried out as asked"
                failures.append(self._explain(order.faults[fault_id], verb, error))
        order.in_force = list(filter(self._injector.holds, order.in_force))
        return failures

    def _explain(self, fault: Fault, verb: str, error: Exception) -> str:
        """Name the fault, its target, and whatever has been done by hand to its links."""
        by_hand = self._ports.causes({port.link: None for port in fault.ports(self._fabric)})
        causes = "; ".join([*by_hand, str(error)])
        return f"{fault.kind} on {fault.target} could not be {verb}: {causes}"


def _cues(faults: list[Fault], zero_ns: int) -> deque[_Cue]:
    cues = [_Cue(zero_ns + fault.at_ns, True, fault.id) for fault in faults]
    cues += [_Cue(zero_ns + int(f.end_ns), False, f.id) for f in faults if f.duration_ns]
    return deque(sorted(cues))
