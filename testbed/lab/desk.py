"""Takes the orders of a live lab: faults to inject from now on, and to heal."""

import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from testbed.errors import InputError, MachineError
from testbed.fabric.graph import Fabric
from testbed.faults.fault import Fault
from testbed.lab.injector import Injector
from testbed.lab.timers import Timers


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


class Desk:
    def __init__(self, fabric: Fabric, injector: Injector, timers: Timers) -> None:
        self._fabric, self._injector, self._timers = fabric, injector, timers
        self._orders: dict[int, _Order] = {}
        self._numbered = self._faults = 0

    def place(self, schedule: Sequence[Fault], first_ns: int) -> int:
        """Times count from now. Returns the order's number, once `first_ns` has been reached."""
        with self._timers.lock:
            faults = [replace(fault, id=self._faults + n) for n, fault in enumerate(schedule)]
            self._faults += len(faults)
            for fault in faults:
                self._injector.prepare(fault)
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
                self._orders.pop(order.number, None)
                raise MachineError(order.error)
        return order.number

    def heal(self, which: int | str | None) -> list[int]:
        """One order, those that name a link or node, or all. Returns when their links work."""
        with self._timers.lock:
            orders = self._find(which)
            for order in orders:
                del self._orders[order.number]
                order.cues.clear()
        faults = [order.faults[fault_id] for order in orders for fault_id in order.in_force]
        time.sleep(max((fault.training_ns(self._fabric) for fault in faults), default=0) / 1e9)
        if failures := self._end_all([fault.id for fault in faults]):
            raise MachineError(failures[0])
        return [order.number for order in orders]

    def outstanding(self) -> list[Fault]:
        with self._timers.lock:
            now_ns = time.monotonic_ns()
            return [
                replace(fault, at_ns=order.zero_ns + fault.at_ns - now_ns)
                for order in self._orders.values()
                for fault in order.faults.values()
                if not order.error and order.zero_ns + fault.end_ns > now_ns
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
        if which in self._fabric.nodes or not (":" in which or "--" in which):
            node = self._fabric.node(which).name
            return [o for o in current if any(node in f.nodes for f in o.faults.values())]
        link = self._fabric.port(which).link
        return [
            order
            for order in current
            if any(p.link is link for f in order.faults.values() for p in f.ports(self._fabric))
        ]

    def _advance(self, order: _Order) -> None:
        """Carry out what is due. An order that cannot go on is undone, and keeps the reason."""
        try:
            now_ns = time.monotonic_ns()
            while order.cues and order.cues[0].at_ns <= now_ns:
                if (cue := order.cues.popleft()).starts:
                    order.in_force.append(cue.fault_id)
                    self._injector.inject(order.faults[cue.fault_id])
                else:
                    order.in_force.remove(cue.fault_id)
                    self._injector.end(cue.fault_id)
        except (InputError, MachineError, OSError) as error:
            order.error = str(error)
            order.cues.clear()
            self._end_all(order.in_force)
            order.in_force.clear()
        if order.cues:
            key = (Desk, order.number)
            self._timers.set(key, order.cues[0].at_ns, partial(self._advance, order))

    def _end_all(self, fault_ids: list[int]) -> list[str]:
        """One that fails does not keep the others in force. Returns what went wrong."""
        failures = []
        for fault_id in filter(self._injector.holds, fault_ids):
            try:
                self._injector.end(fault_id)
            except (InputError, MachineError, OSError) as error:
                failures.append(str(error))
        return failures


def _cues(faults: list[Fault], zero_ns: int) -> deque[_Cue]:
    cues = [_Cue(zero_ns + fault.at_ns, True, fault.id) for fault in faults]
    cues += [_Cue(zero_ns + int(f.end_ns), False, f.id) for f in faults if f.duration_ns]
    return deque(sorted(cues))
