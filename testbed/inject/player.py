"""The schedule player: it waits for each cue's time, and hands the cue to the injector.

A trial plays its whole timetable with one player. A live lab has a player for each injection.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile

from testbed.fabric.graph import Fabric
from testbed.faults.fault import Fault, Timetable
from testbed.inject.injector import Change, Count, Cue, Failure, Injector
from testbed.linux import priority

_SECOND_NS = 10**9
_SPIN_NS = 2_000_000  # A sleep can overshoot by about this much, so the rest is spent awake.


class Player:
    def __init__(self, injector: Injector, cues: Iterable[Cue]) -> None:
        self.cues = deque(sorted(cues, key=lambda cue: cue.at_ns))
        """The cues still to come. Read them with the injector's lock held."""
        self.had_real_time = False
        """Whether `play` was granted real-time priority."""
        self._injector = injector
        self._stopped = threading.Event()

    def play(self, until_ns: float, on_failure: Callable[[Failure], None]) -> None:
        """Carry out the cues up to this time.

        The first failure stops the player for good, and is reported with the lock still held.
        """
        with priority.real_time(priority.INJECTOR) as self.had_real_time:
            while (due := self._next_due()) and due[0].at_ns <= until_ns:
                self._wait_until(due[0].at_ns, any(isinstance(cue, Change) for cue in due))
                with self._injector.lock:
                    if self._stopped.is_set():
                        break
                    for _ in due:
                        self.cues.popleft()
                    if failure := self._injector.apply(due):
                        self.stop()
                        on_failure(failure)

    def stop(self) -> None:
        """Drop the cues still to come. Any thread may call this."""
        with self._injector.lock:
            self.cues.clear()
            self._stopped.set()

    def _next_due(self) -> list[Cue]:
        """The earliest cue, and all others at the same instant."""
        with self._injector.lock:
            return list(takewhile(lambda cue: cue.at_ns == self.cues[0].at_ns, self.cues))

    def _wait_until(self, at_ns: int, punctual: bool) -> None:
        sleep_ns = max(0, at_ns - _SPIN_NS * punctual - time.monotonic_ns())
        if not self._stopped.wait(sleep_ns / 1e9):
            while time.monotonic_ns() < at_ns:
                pass


def fault_cues(
    injector: Injector, fault: Fault, zero_ns: int, stall_limit_ns: int | None = None
) -> list[Change]:
    """A fault's start and, if it has one, its end. This also prepares the fault."""
    start = Change(zero_ns + fault.at_ns, fault, "start", injector.prepare(fault), stall_limit_ns)
    if fault.duration_ns is None:
        return [start]
    return [start, start._replace(at_ns=start.at_ns + fault.duration_ns, phase="end")]


def trial_cues(injector: Injector, timetable: Timetable, fabric: Fabric) -> Iterator[Cue]:
    """A trial's faults, and the counts of traffic that its analysis needs round them."""
    zero_ns = timetable.zero_ns
    # Counting every link takes a while, so the warm-up's last count is well before time zero.
    yield Count(zero_ns - timetable.warmup_ns, fabric.links)
    yield Count(zero_ns - timetable.warmup_ns // 5, fabric.links)
    for fault in timetable.faults:
        changes = fault_cues(injector, fault, zero_ns, timetable.stall_limit_ns)
        yield Count(changes[0].at_ns - _SECOND_NS, changes[0].links)
        for change in changes:
            yield change
            if change.phase == "start" or fault.action.effect != "dead":
                yield Count(change.at_ns, change.links)
    yield Count(zero_ns + timetable.duration_ns, fabric.links)
