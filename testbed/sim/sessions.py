"""Runs the two detector machines of each link, frame by frame, except while nothing can change.

A session whose link and verdicts have been the same for as long as its machines remember is
*steady*. It is left alone until something touches it. Its machines then skip ahead, and run the
last stretch in full, which leaves them as if they had never stopped.
"""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import cast

from testbed.detect.machine import Detector, Machine, Skippable, Start
from testbed.errors import MachineError
from testbed.fabric.graph import Link, Port
from testbed.node.runtime import port_stream
from testbed.sim.agenda import NEVER_NS, Agenda, Budget
from testbed.sim.nodes import Node
from testbed.sim.setup import Setup
from testbed.sim.wires import Wires
from testbed.spec import limits

_SOCKET_FRAMES = 64  # wait for a stopped node's software; later ones are dropped
_EVENTS_A_ROUND = 4  # a timer and a frame at each end


def memory_ns(detector: Detector) -> int | None:
    """How long a session takes to become steady. None if it never can."""
    machine = cast(Start, detector.start)(0, Random(0))
    return machine.memory_ns if isinstance(machine, Skippable) else None


def boot_ns(setup: Setup) -> int:
    """The earliest that a session starts."""
    return -setup.warmup_ns - 2 * setup.detector.bound_ns


@dataclass(frozen=True)
class _Surroundings:
    setup: Setup
    agenda: Agenda
    wires: Wires
    budget: Budget
    memory_ns: int | None
    carries_data: Callable[[Link], bool]


class _End:
    def __init__(self, port: Port, node: Node, setup: Setup) -> None:
        self.port, self.node, self.clock = port, node, node.clock
        self._setup, self._stream = setup, port_stream(setup.seed, port)
        self.in_software, self.has_been_up = setup.detector.runtime == "user", False
        self.restart()

    def restart(self) -> None:
        self.machine: Machine = cast(Start, self._setup.detector.start)(self.port.id, self._stream)
        self.up, self.carrier = False, True
        self.unread: list[bytes] = []
        self.due_ns = -NEVER_NS

    @property
    def runs(self) -> bool:
        return self.node.software if self.in_software else self.node.kernel

    def note_due(self) -> None:
        due_ns = self.machine.due_ns
        self.due_ns = NEVER_NS if due_ns is None else self.clock.time_of(due_ns)


class Session:
    def __init__(self, link: Link, nodes: Mapping[str, Node], around: _Surroundings) -> None:
        setup, self._link, self._around = around.setup, link, around
        self._ends = [_End(port, nodes[port.node], setup) for port in setup.fabric.ends(link)]
        self._delay_ns = around.wires.delay_ns(link)
        self._in_flight: deque[tuple[int, _End, _End, bytes]] = deque()
        stagger = Random(f"{setup.seed}/boot/{link.index}").random()
        self._now_ns = boot_ns(setup) + int(stagger * setup.detector.bound_ns)
        self._changed_ns = self._now_ns
        self._alarm_ns: int | None = None

    @property
    def has_been_up(self) -> bool:
        return all(end.has_been_up for end in self._ends)

    def catch_up(self) -> None:
        """Run up to the present, before something changes."""
        now_ns = self._around.agenda.now_ns
        while (next_ns := self._next_ns()) < now_ns:
            resume_ns = now_ns - self._memory_ns()
            if self._is_steady(next_ns) and next_ns < resume_ns:
                self._skip_to(resume_ns)
            else:
                self._run(next_ns)
        self._now_ns = max(self._now_ns, now_ns)

    def on_change(self) -> None:
        """The link or one of its nodes has just changed."""
        self._changed_ns = self._now_ns
        for end in self._ends:
            while end.runs and end.unread:
                self._receive(end, end.unread.pop(0))
        self.keep_awake()

    def on_carrier(self, side: int, present: bool) -> None:
        self.catch_up()
        if (end := self._ends[side]).carrier != present:
            end.carrier = present
            end.machine.on_carrier(present, end.clock.reading(self._now_ns))
            self._after(end, None)
        self.on_change()

    def restart(self, side: int) -> None:
        self._ends[side].restart()

    def keep_awake(self) -> None:
        next_ns = self._next_ns()
        if next_ns != NEVER_NS and next_ns != self._alarm_ns and not self._is_steady(next_ns):
            self._alarm_ns = next_ns
            self._around.agenda.at(next_ns, partial(self._on_alarm, next_ns), 1 + self._link.index)

    def _on_alarm(self, t_ns: int) -> None:
        if t_ns == self._alarm_ns:
            self._alarm_ns = None
            if self._next_ns() == t_ns:
                self._run(t_ns)
            self.keep_awake()

    def _is_steady(self, t_ns: int) -> bool:
        least_ns, loss = self._around.memory_ns, self._around.wires.loss
        if least_ns is None or t_ns <= self._changed_ns + least_ns:
            return False
        cut = self._around.wires.cut
        if any(end.port in loss and end.port not in cut for end in self._ends):
            return False
        return t_ns > self._changed_ns + self._memory_ns()

    def _memory_ns(self) -> int:
        """A machine may remember for longer after trouble than when it was new."""
        if self._around.memory_ns is None:
            return 0
        return max(cast(Skippable, end.machine).memory_ns or 0 for end in self._ends)

    def _next_ns(self) -> int:
        next_ns = self._in_flight[0][0] if self._in_flight else NEVER_NS
        for end in self._ends:
            if end.due_ns < next_ns and end.runs:
                next_ns = end.due_ns
        return max(next_ns, self._now_ns)

    def _skip_to(self, t_ns: int) -> None:
        self._now_ns = t_ns
        self._in_flight.clear()
        for end in self._ends:
            if end.runs:
                cast(Skippable, end.machine).skip_to(end.clock.reading(t_ns))
                end.note_due()

    def _run(self, t_ns: int) -> None:
        """Frames are read before a timer fires, so no verdict is due to an unread frame."""
        self._now_ns, around = t_ns, self._around
        around.budget.spend()
        while self._in_flight and self._in_flight[0][0] <= t_ns:
            _, sender, end, frame = self._in_flight.popleft()
            if sender.port in around.wires.cut:
                continue
            if end.runs:
                self._receive(end, frame)
            elif end.in_software and len(end.unread) < _SOCKET_FRAMES:
                end.unread.append(frame)
                self._changed_ns = t_ns
        for end in self._ends:
            if end.due_ns <= t_ns and end.runs:
                self._after(end, end.machine.on_timer(end.clock.reading(t_ns)))

    def _receive(self, end: _End, frame: bytes) -> None:
        self._after(end, end.machine.on_frame(frame, end.clock.reading(self._now_ns)))

    def _after(self, end: _End, frame: bytes | None) -> None:
        around, port = self._around, end.port
        amid_data = port in around.wires.loss and around.carries_data(self._link)
        if frame and around.wires.passes_control(port, "detector", amid_data=amid_data):
            peer = self._ends[1 - port.side]
            self._in_flight.append((self._now_ns + self._delay_ns, end, peer, frame))
        end.note_due()
        if end.machine.up == end.up:
            return
        end.up, self._changed_ns = not end.up, self._now_ns
        if not end.has_been_up:
            end.has_been_up = True
            end.node.on_first_handshake(port)
        elif self._now_ns < around.agenda.now_ns:
            raise MachineError(
                f"the detector changed its verdict on {self._link.name} while steady"
            )
        else:
            end.node.on_detector(port, end.up, self._now_ns)


class Sessions:
    """Every link's session. One that can be skipped is not even made until it is touched."""

    def __init__(
        self,
        setup: Setup,
        agenda: Agenda,
        wires: Wires,
        nodes: Mapping[str, Node],
        carries_data: Callable[[Link], bool],
    ) -> None:
        complaint = (
            f"the detector ran past the limit of {limits.SIMULATED_ROUNDS:,} rounds that cannot be "
            "skipped; lengthen its interval, or shorten the trial"
        )
        budget = Budget(_EVENTS_A_ROUND * limits.SIMULATED_ROUNDS, complaint)
        memory = memory_ns(setup.detector) if setup.skips else None
        self._around = _Surroundings(setup, agenda, wires, budget, memory, carries_data)
        self._nodes = nodes
        self._sessions: dict[Link, Session] = {}
        for link in setup.fabric.links if memory is None else ():
            self[link].keep_awake()
        agenda.at(-setup.warmup_ns, self._check_armed)

    def __getitem__(self, link: Link) -> Session:
        if link not in self._sessions:
            self._sessions[link] = Session(link, self._nodes, self._around)
        return self._sessions[link]

    def catch_up(self, links: Iterable[Link]) -> None:
        for link in links:
            self[link].catch_up()

    def _check_armed(self) -> None:
        self.catch_up(self._around.setup.fabric.links[:1])
        for link, session in self._sessions.items():
            if not session.has_been_up:
                raise MachineError(f"the detector did not bring {link.name} up within its bound")
