"""The user-space runtime: one node's detector machines, wired to its ports."""

from collections.abc import Callable

from testbed.detect.machine import ChecksCabling, Machine, Start
from testbed.detect.wire import FRAME_BYTES
from testbed.fabric.graph import Port
from testbed.node.clock import LAB_CLOCK, NodeClock
from testbed.node.pace import PaceCounter
from testbed.node.runtime import Listener, Usage, port_stream
from testbed.runtime.program import Power


class UserRuntime:
    sockets = ()

    def __init__(
        self,
        ports: list[Port],
        start: Start,
        interval_ns: int | None,
        seed: int,
        send: Callable[[Port, bytes], None],
        listener: Listener,
        clock: NodeClock = LAB_CLOCK,
    ) -> None:
        """The machines are given the readings of `clock`, and set their timers by it."""
        self._clock = clock
        self._frames_sent, self._pace = 0, PaceCounter(interval_ns)
        self.watched: dict[int, Callable[[], None]] = {}
        self._streams = {port: port_stream(seed, port) for port in ports}
        self._start, self._send, self._listener = start, send, listener
        self.restart()

    def restart(self) -> None:
        self.due_ns: int | None = 0
        self._machines = {p: self._start(p.id, stream) for p, stream in self._streams.items()}
        self._checking_cabling = {
            p: m for p, m in self._machines.items() if isinstance(m, ChecksCabling)
        }
        # Before its first handshake a machine is down, which is not reported as a verdict.
        self._up = dict.fromkeys(self._machines, False)

    @property
    def ready(self) -> bool:
        return all(self._up.values())

    def usage(self) -> Usage:
        frames, pace = self._frames_sent, self._pace
        return Usage(frames, frames * FRAME_BYTES, 0, pace.sent, int(pace.due))

    def on_timer(self, now_ns: int) -> None:
        self.due_ns, now_ns = None, self._clock.reading(now_ns)
        for port, machine in self._machines.items():
            was_due_ns = machine.due_ns
            self._after_event(port, machine.on_timer(now_ns))
            if was_due_ns is not None and was_due_ns <= now_ns:
                self._count_if_timer_moved(machine, was_due_ns, now_ns)

    def on_frame(self, port: Port, payload: bytes, now_ns: int) -> None:
        machine, now_ns = self._checking_cabling.get(port), self._clock.reading(now_ns)
        known_wrong_peer = machine and machine.wrong_peer
        was_due_ns = self._machines[port].due_ns
        self._after_event(port, reply := self._machines[port].on_frame(payload, now_ns))
        if reply and was_due_ns is not None:
            self._count_if_timer_moved(self._machines[port], was_due_ns, now_ns)
        if machine and machine.wrong_peer is not None and machine.wrong_peer != known_wrong_peer:
            self._listener.on_wrong_peer(port, machine.wrong_peer)

    def on_carrier(self, port: Port, present: bool, now_ns: int) -> None:
        self._machines[port].on_carrier(present, self._clock.reading(now_ns))
        self._after_event(port, None)

    def on_power(self, power: Power) -> None:
        if not power.software:
            self._pace.stop()

    def _count_if_timer_moved(self, machine: Machine, was_due_ns: int, now_ns: int) -> None:
        """Count a periodic frame. A reply that restarts the timer, as BFD's does, is one too."""
        if (next_ns := machine.due_ns) is not None and next_ns > max(was_due_ns, now_ns):
            self._pace.on_timer(was_due_ns, now_ns, next_ns)

    def _after_event(self, port: Port, frame: bytes | None) -> None:
        """Send the machine's frame, report a changed verdict, and note when its timer is due."""
        machine = self._machines[port]
        if frame:
            self._send(port, frame)
            self._frames_sent += 1
        if (up := machine.up) != self._up[port]:
            self._up[port] = up
            self._listener.on_verdict(port, up)
        if (reading_ns := machine.due_ns) is not None:
            due_ns = self._clock.time_of(reading_ns)
            self.due_ns = due_ns if self.due_ns is None else min(self.due_ns, due_ns)
