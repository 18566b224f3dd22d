"""Applies faults to cables and nodes, on time, and journals when each really happened.

It is the only part of a lab that holds the schedule. It tells a failed node to stop, and tells
no other node anything.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from testbed import journal
from testbed.dataplane.network import Network
from testbed.errors import InputError
from testbed.fabric.graph import Link
from testbed.faults.fault import Action, Fault, Timetable
from testbed.inject.effects import Effect, MechanismError
from testbed.inject.effects.module_wear import ModuleWear
from testbed.inject.timers import Timers
from testbed.linux import priority

Phase = Literal["start", "end"]

_SECOND_NS = 10**9
_SPIN_NS = 2_000_000  # a sleep can overshoot by about this much, so the rest is spent awake


@dataclass(frozen=True)
class _Cue:
    """Something to do at a time: a phase of a fault or, without one, counting traffic."""

    at_ns: int
    links: Sequence[Link]
    fault: Fault | None = None
    phase: Phase = "start"


class Injector:
    def __init__(
        self,
        network: Network,
        writer: journal.Writer,
        hands: Mapping[type[Action], Effect],
        timers: Timers,
        count: Callable[[Iterable[Link]], journal.Traffic],
    ) -> None:
        self._fabric, self._cables = network.site.fabric, network.cables
        self._journal = writer
        self._hands, self._count = hands, count
        self._in_force: dict[int, Fault] = {}
        self._timers, self._lock = timers, timers.lock
        self._wearing = ModuleWear(self._fabric, timers)

    def prepare(self, fault: Fault) -> list[Link]:
        """Do beforehand whatever would make the fault late. Returns its links."""
        links = [port.link for port in fault.ports(self._fabric)]
        with self._lock:
            for link in links:
                self._cables[link].equip()
            self._hand(fault).prepare(fault)
        return links

    def inject(self, fault: Fault) -> None:
        """The fault is in force when this returns, and stays until it is healed."""
        with self._lock:
            if fault.id in self._in_force:
                raise InputError(f"fault {fault.id} is already in force")
            self._perform([_Cue(time.monotonic_ns(), self.prepare(fault), fault)], None)

    def heal(self, fault_id: int) -> None:
        """Repair a fault, and return when its links have trained and work again."""
        time.sleep(self._find(fault_id).training_ns(self._fabric) / 1e9)
        self.end(fault_id)

    def holds(self, fault_id: int) -> bool:
        return fault_id in self._in_force

    def end(self, fault_id: int) -> None:
        """A fault stays in force, in the journal too, until its end has been read back."""
        with self._lock:
            fault = self._find(fault_id)
            cue = _Cue(time.monotonic_ns(), self.prepare(fault), fault, "end")
            try:
                event = self._change(fault, cue, None)
                self._hand(fault).verify(fault)
            except MechanismError:
                self._journal.write(event)
                raise
            except Exception:
                self._in_force[fault_id] = fault
                raise
            self._journal.write(event)
            self._timers.verify()

    def play(self, timetable: Timetable) -> bool:
        """Return at the end of the timetable, saying whether it had real-time priority."""
        cues = sorted(self._cues(timetable), key=lambda cue: cue.at_ns)
        end_ns = timetable.zero_ns + timetable.duration_ns
        with priority.real_time(priority.INJECTOR) as granted:
            for at_ns, together in groupby(cues, key=lambda cue: cue.at_ns):
                if at_ns <= end_ns:
                    due = list(together)
                    _wait_until(at_ns, punctual=any(cue.fault for cue in due))
                    with self._lock:
                        self._perform(due, timetable.stall_limit_ns)
        return granted

    def _cues(self, timetable: Timetable) -> Iterable[_Cue]:
        zero_ns, everything = timetable.zero_ns, self._fabric.links
        # Counting every link takes a while, so the warm-up's last count is well before time zero.
        yield _Cue(zero_ns - timetable.warmup_ns, everything)
        yield _Cue(zero_ns - timetable.warmup_ns // 5, everything)
        for fault in timetable.faults:
            links, onset_ns = self.prepare(fault), zero_ns + fault.at_ns
            yield _Cue(onset_ns - _SECOND_NS, links)
            yield _Cue(onset_ns, links, fault)
            yield _Cue(onset_ns, links)
            if fault.duration_ns is not None:
                yield _Cue(onset_ns + fault.duration_ns, links, fault, "end")
                if fault.action.effect != "dead":
                    yield _Cue(onset_ns + fault.duration_ns, links)
        yield _Cue(zero_ns + timetable.duration_ns, everything)

    def _find(self, fault_id: int) -> Fault:
        if (fault := self._in_force.get(fault_id)) is None:
            raise InputError(f"fault {fault_id} is not in force")
        return fault

    def _hand(self, fault: Fault) -> Effect:
        return next(hand for kind, hand in self._hands.items() if isinstance(fault.action, kind))

    def _perform(self, cues: list[_Cue], stall_limit_ns: int | None) -> None:
        """Cues that fall due together: first all the changes, and only then the slower work."""
        events = [self._change(cue.fault, cue, stall_limit_ns) for cue in cues if cue.fault]
        for event in events:
            self._journal.write(event)
        self._timers.verify()
        for cue in cues:
            if cue.fault:
                self._hand(cue.fault).verify(cue.fault)
            elif cue.links:
                self._journal.write(self._count(cue.links))

    def _change(self, fault: Fault, cue: _Cue, stall_limit_ns: int | None) -> journal.Fault:
        t_ns = time.monotonic_ns()
        if cue.phase == "start":
            try:
                self._hand(fault).start(fault)
            except Exception:  # no start will be journalled, so it is taken back with no end
                with suppress(Exception):
                    self._hand(fault).end(fault)
                raise
            self._in_force[fault.id] = fault
            self._wearing.start(fault)
        else:
            del self._in_force[fault.id]
            self._hand(fault).end(fault)
            self._wearing.end(fault)
        return journal.Fault(
            t_ns,
            fault.id,
            cue.phase,
            [link.name for link in cue.links],
            fault.nodes,
            fault.action.effect,
            kind=fault.kind,
            mode=fault.mode,
            target=fault.target,
            fault_class=fault.classify(stall_limit_ns) if stall_limit_ns else None,
            late_ns=t_ns - cue.at_ns,
            black_hole=fault.action.black_hole,
        )


def _wait_until(at_ns: int, *, punctual: bool) -> None:
    time.sleep(max(0, at_ns - _SPIN_NS * punctual - time.monotonic_ns()) / 1e9)
    while time.monotonic_ns() < at_ns:
        pass
