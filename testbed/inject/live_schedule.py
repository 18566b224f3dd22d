"""The faults of a live lab: each injection is played from when it is asked for, until it is healed.

A fault that could not be undone stays listed, with the reason, until a later heal undoes it.
"""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

from testbed.dataplane.by_hand.watch import PortWatch
from testbed.errors import InputError, MachineError
from testbed.fabric.graph import Fabric, Link
from testbed.faults.fault import Fault
from testbed.inject.injector import Change, Failure, Injector
from testbed.inject.player import Player, fault_cues

_MOST_FAILURES = 8  # This many are named in one error.


@dataclass(frozen=True)
class Injection:
    """The present state of the faults that one `inject` asked for."""

    number: int
    kinds: list[str]
    targets: list[str]
    in_force: list[int]
    """Its faults that are in force, by their ids in the journal."""
    to_come: int
    error: str | None


class Healed(NamedTuple):
    injections: list[int]
    links: list[str]
    """The links whose ports had been changed by hand, and were put back."""


@dataclass
class _Request:
    """One call to inject faults."""

    number: int
    zero_ns: int
    faults: list[Fault]
    player: Player
    error: str | None = None


class LiveSchedule:
    def __init__(self, fabric: Fabric, injector: Injector, ports: PortWatch) -> None:
        self._fabric, self._injector, self._ports = fabric, injector, ports
        self._lock = injector.lock
        self._requests: dict[int, _Request] = {}
        self._last_number = self._next_fault_id = 0

    def place(self, schedule: Sequence[Fault], first_ns: int) -> int:
        """Play a schedule whose times count from now. Returns its number, after `first_ns`."""
        with self._lock:
            faults = [replace(f, id=self._next_fault_id + n) for n, f in enumerate(schedule)]
            self._next_fault_id += len(faults)
            self._ports.catch_up()
            cues: list[Change] = []
            for fault in faults:
                try:
                    cues += fault_cues(self._injector, fault, zero_ns=0)
                except OSError as error:
                    raise MachineError(self._explain(fault, "injected", error)) from None
            self._last_number += 1
            zero_ns = time.monotonic_ns()  # Preparing takes a while, so time zero comes after it.
            player = Player(self._injector, (c._replace(at_ns=zero_ns + c.at_ns) for c in cues))
            request = _Request(self._last_number, zero_ns, faults, player)
            self._requests[request.number] = request
        self._play(request, zero_ns + first_ns)
        time.sleep(max(0, zero_ns + first_ns - time.monotonic_ns()) / 1e9)
        with self._lock:
            if request.error:
                if not self._in_force(request):
                    self._requests.pop(request.number, None)
                raise MachineError(request.error)
            if player.cues:
                threading.Thread(target=self._play, args=(request, inf), daemon=True).start()
        return request.number

    def heal(self, which: int | str | None) -> Healed:
        """End one injection, those on a link or node, or all, and put those links' ports back.

        It returns when the links work. Otherwise it heals what it can, and raises what is left.
        """
        with self._lock:
            requests = self._find(which)
            for request in requests:
                request.player.stop()
            faults = [fault for request in requests for fault in self._in_force(request)]
        time.sleep(max((fault.training_ns(self._fabric) for fault in faults), default=0) / 1e9)
        with self._lock:
            scope = self._scope(which, requests)
            drifted = [link for link in self._ports.drifted() if link in scope]
            failures = [
                f"{link.name} is not healed: {'; '.join(causes)}"
                for link in drifted
                if (causes := self._ports.restore(link))
            ]
            for request in requests:
                failures += (reasons := self._undo(request))
                if self._in_force(request):
                    request.error = reasons[0]
                else:
                    self._requests.pop(request.number, None)
        if failures:
            more = len(failures) - _MOST_FAILURES
            shown = failures[:_MOST_FAILURES] + [f"testbed status has {more} more"] * (more > 0)
            raise MachineError(". ".join(shown))
        return Healed([request.number for request in requests], [link.name for link in drifted])

    def outstanding(self) -> list[Fault]:
        """The faults that are not over yet, with their times counted from now."""
        with self._lock:
            now_ns = time.monotonic_ns()
            return [
                replace(fault, at_ns=request.zero_ns + fault.at_ns - now_ns)
                for request in self._requests.values()
                for fault in request.faults
                if (request.player.cues or self._injector.is_in_force(fault.id))
                and request.zero_ns + fault.end_ns > now_ns
            ]

    def injections(self) -> list[Injection]:
        with self._lock:
            return [
                Injection(
                    request.number,
                    list(dict.fromkeys(fault.kind for fault in request.faults)),
                    list(dict.fromkeys(fault.target for fault in request.faults)),
                    [fault.id for fault in self._in_force(request)],
                    sum(isinstance(c, Change) and c.phase == "start" for c in request.player.cues),
                    request.error,
                )
                for request in self._requests.values()
                if self._in_force(request) or request.player.cues or request.error
            ]

    def _find(self, which: int | str | None) -> list[_Request]:
        current = [self._requests[injection.number] for injection in self.injections()]
        if which is None:
            return current
        if isinstance(which, int):
            if not 0 < which <= self._last_number:
                raise InputError(f"there has been no injection {which}; see testbed status")
            return [request for request in current if request.number == which]
        if self._names_a_node(which):
            node = self._fabric.node(which).name
            return [it for it in current if any(node in fault.nodes for fault in it.faults)]
        link = self._fabric.port(which).link
        return [
            request
            for request in current
            if any(p.link is link for f in request.faults for p in f.ports(self._fabric))
        ]

    def _names_a_node(self, which: str) -> bool:
        return which in self._fabric.nodes or not (":" in which or "--" in which)

    def _scope(self, which: int | str | None, requests: list[_Request]) -> set[Link]:
        """The links whose ports this heal must put back."""
        if which is None:
            return set(self._fabric.links)
        if isinstance(which, int):
            faults = (fault for request in requests for fault in request.faults)
            return {port.link for fault in faults for port in fault.ports(self._fabric)}
        if self._names_a_node(which):
            return {port.link for port in self._fabric.ports[self._fabric.node(which).name]}
        return {self._fabric.port(which).link}

    def _in_force(self, request: _Request) -> list[Fault]:
        return [fault for fault in request.faults if self._injector.is_in_force(fault.id)]

    def _play(self, request: _Request, until_ns: float) -> None:
        """A request that cannot go on is undone, and keeps the reason."""

        def give_up(failure: Failure) -> None:
            verb = "injected" if failure.change.phase == "start" else "ended"
            request.error = self._explain(failure.change.fault, verb, failure.error)
            self._undo(request)

        request.player.play(until_ns, give_up)

    def _undo(self, request: _Request) -> list[str]:
        """End each of its faults, even if another cannot be ended. Returns what went wrong."""
        failures = []
        for fault in self._in_force(request):
            try:
                self._injector.end(fault.id)
            except (InputError, MachineError, OSError) as error:
                verb = "undone" if self._injector.is_in_force(fault.id) else "carried out as asked"
                failures.append(self._explain(fault, verb, error))
        return failures

    def _explain(self, fault: Fault, verb: str, error: Exception) -> str:
        """Name the fault, its target, and whatever has been done by hand to its links."""
        by_hand = self._ports.causes({port.link: None for port in fault.ports(self._fabric)})
        causes = "; ".join([*by_hand, str(error)])
        return f"{fault.kind} on {fault.target} could not be {verb}: {causes}"
