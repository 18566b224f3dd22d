"""The user-space side of one node's BPF detector: it attaches the program and reads its events.

An end that misses a round does not wait a whole interval for the next: it gets an extra round as
soon as its token has had a round trip to come back. The protocol counts both sorts of round alike.
"""

import socket
import time
from collections.abc import Callable

from testbed.detect.machine import InKernel
from testbed.detect.wire import FRAME_BYTES
from testbed.fabric.addresses import mac_address
from testbed.fabric.graph import Port
from testbed.linux import attach, port_state
from testbed.linux.netlink import Netlink
from testbed.node.clock import LAB_CLOCK, NodeClock
from testbed.node.kernel.programs import Command, EventKind, PortProgram, command_frames
from testbed.node.runtime import Listener, Usage, port_stream
from testbed.runtime.program import Power
from testbed.runtime.site import Site

_LOOPBACK = 1


class KernelRuntime:
    due_ns = None  # the pacer runs the rounds

    def __init__(
        self,
        site: Site,
        node: str,
        detector: InKernel,
        seed: int,
        clock: NodeClock,
        listener: Listener,
    ) -> None:
        self.clock = clock
        self._ports = {site.ifindex[port.id]: port for port in site.fabric.ports[node]}
        self._ifindex = {port: ifindex for ifindex, port in self._ports.items()}
        self._detector, self._listener = detector, listener
        self._streams = {port: port_stream(seed, port) for port in self._ifindex}
        self._program = PortProgram(detector.program, max(self._ports))
        self.restart()
        with site.namespaces[node].entered():
            self._loopback = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
            self._loopback.bind(("lo", 0))
            self._netlink = netlink = Netlink()
        attach.program(netlink, [_LOOPBACK], self._program.fan_out_fd, attach.EGRESS)
        attach.program(netlink, self._ports, self._program.fd, attach.INGRESS)
        self.ends = len(self._ports)
        self.rounds = [self._round(Command.ROUND, 0), self._round(Command.FOLLOWERS_ROUND, 1)]
        """For each side of a link, the frames that run one round on the node's ports there."""
        self.extra_rounds = [self._round(Command.EXTRA_ROUND, side) for side in (0, 1)]
        """The same, for only the ends that are waiting."""
        self.sent_ns = 0
        """When the last frame left for which an end may be waiting."""
        self.send_frame, self.unfinished = self._loopback.send, self._program.unfinished
        self.command: Callable[[list[bytes]], None] = self.send
        """Sends any other command to the ports. `PacerProcess.start` replaces it."""
        self.sockets = [self._loopback]
        self.watched: dict[int, Callable[[], None]] = {self._program.ring.fd: self._read_events}

    @property
    def ready(self) -> bool:
        return all(self._up.values())

    def usage(self) -> Usage:
        frames = self._program.frames_sent
        return Usage(frames, frames * FRAME_BYTES)

    @property
    def waiting(self) -> bool:
        """Whether an end has yet to see this round's progress."""
        return any(self.unfinished) and not self._program.stopped

    def send(self, frames: list[bytes]) -> None:
        for frame in frames:
            self._loopback.send(frame)

    def resume(self) -> None:
        """Run the round on the ports that it did not reach."""
        if due := self._program.due():
            self.send(command_frames(Command.RESUME, due))
            if any(self.unfinished[ifindex] for ifindex in due):
                self.sent_ns = time.monotonic_ns()

    def on_timer(self, now_ns: int) -> None:
        pass

    def on_frame(self, port: Port, payload: bytes, now_ns: int) -> None:
        pass  # the kernel has taken all of the detector's own frames

    def on_carrier(self, port: Port, present: bool, now_ns: int) -> None:
        command = Command.CARRIER_BACK if present else Command.CARRIER_LOST
        self.command(command_frames(command, [self._ifindex[port]]))
        if (
            not present
            and not port_state.link_flags(self._netlink, self._ifindex[port]) & port_state.UP
        ):
            self._give_up(port, now_ns)

    def on_power(self, power: Power) -> None:
        self._program.stopped = not power.kernel

    def restart(self) -> None:
        list(self._program.events())
        self._up = dict.fromkeys(self._ports, False)
        for port in self._ifindex:
            self._start(port)

    def _start(self, port: Port) -> None:
        first = self._detector.initial_state(port.id, self._streams[port])
        own_timer = self.clock is not LAB_CLOCK
        self._program.start(self._ifindex[port], first, mac_address(port), own_timer=own_timer)

    def _give_up(self, port: Port, now_ns: int) -> None:
        """Declare a link down from user space. A port that is set down runs no BPF commands."""
        self._read_events()
        self._start(port)
        if self._up[self._ifindex[port]]:
            self._up[self._ifindex[port]] = False
            self._listener.on_verdict(port, False, now_ns)

    def _round(self, command: Command, side: int) -> list[bytes]:
        return command_frames(command, [n for n, port in self._ports.items() if port.side == side])

    def _read_events(self) -> None:
        for t_ns, ifindex, kind, wrong_peer in self._program.events():
            if kind == EventKind.WRONG_PEER:
                self._listener.on_wrong_peer(self._ports[ifindex], wrong_peer, t_ns)
            else:
                self._up[ifindex] = kind == EventKind.LINK_UP
                self._listener.on_verdict(self._ports[ifindex], self._up[ifindex], t_ns)
