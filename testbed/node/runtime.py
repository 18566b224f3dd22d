"""The user-space runtime: one node's detector machines, wired to its ports and to its agent.

The agent sees only verdicts, so a runtime that keeps its machines in the kernel can take this
one's place.
"""

from collections.abc import Callable
from random import Random

from testbed.detect.machine import Detector
from testbed.fabric.graph import Port


class UserRuntime:
    def __init__(
        self,
        ports: list[Port],
        detector: Detector,
        seed: int,
        send: Callable[[Port, bytes], None],
        on_verdict: Callable[[Port, bool], None],
    ) -> None:
        self.frames_sent = 0
        self._machines = {p: detector.start(p.id, Random(f"{seed}/port/{p.id}")) for p in ports}
        self._heeds_carrier = detector.heeds_carrier
        self._send, self._on_verdict = send, on_verdict
        self._carrier = dict.fromkeys(ports, True)
        # Before its first handshake a machine is down, but that is no verdict on the link.
        self._up = dict.fromkeys(ports, False)
        self.due_ns: int | None = 0
        """When to call `on_timer`; never later than any machine wants."""

    @property
    def armed(self) -> bool:
        return all(self._up.values())

    def on_timer(self, now_ns: int) -> None:
        self.due_ns = None
        for port, machine in self._machines.items():
            self._follow_up(port, machine.on_timer(now_ns))

    def on_frame(self, port: Port, payload: bytes, now_ns: int) -> None:
        self._follow_up(port, self._machines[port].on_frame(payload, now_ns))

    def on_carrier(self, port: Port, present: bool, now_ns: int) -> None:
        if self._heeds_carrier and present != self._carrier[port]:
            self._carrier[port] = present
            self._machines[port].on_carrier(present, now_ns)
            self._follow_up(port, None)

    def _follow_up(self, port: Port, frame: bytes | None) -> None:
        machine = self._machines[port]
        if frame:
            self._send(port, frame)
            self.frames_sent += 1
        if (up := machine.up) != self._up[port]:
            self._up[port] = up
            self._on_verdict(port, up)
        due_ns = machine.due_ns
        if due_ns is not None and (self.due_ns is None or due_ns < self.due_ns):
            self.due_ns = due_ns
