"""The process that owns a lab, and the calls that it serves.

A call is declared once, as a public method of `Supervisor`. A client sends the method itself with
its arguments, so the type checker holds both ends to that one signature.

Unless a starter has done them already, the supervisor's imports delay its lab. So this module
imports little until it must, and the programs that it preloads can start their own imports at once.
"""

from __future__ import annotations

import errno
import os
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn, TypeVar, assert_never

from testbed.errors import InputError, MachineError
from testbed.lab import control
from testbed.runtime.child import Child
from testbed.runtime.mechanisms import Mechanisms

if TYPE_CHECKING:
    from testbed.fabric.graph import Fabric
    from testbed.faults.fault import Fault, Timetable
    from testbed.inject.assembly import FaultInjection
    from testbed.inject.impair.mechanisms import Lacks
    from testbed.inject.live_schedule import Healed, Injection
    from testbed.journal import Traffic
    from testbed.runtime.program import Power
    from testbed.spec.backends import BackendChoice
    from testbed.transport import Transport

_Result = TypeVar("_Result")

_MODULES = "a lab needs the kernel modules veth, sch_htb, sch_ingress, cls_u32 and act_mirred"
_ADVICE = {
    errno.ENOENT: _MODULES,
    errno.EOPNOTSUPP: _MODULES,
    errno.EMFILE: "raise the hard limit on open files (ulimit -Hn)",
    errno.ENOSPC: "raise the sysctls user.max_net_namespaces and user.max_uts_namespaces",
    errno.EPERM: "run it with sudo",
}


class Supervisor:
    def __init__(
        self,
        name: str,
        journal_fd: int,
        privileges: str,
        outside_proc: int,
        fork_server: socket.socket,
    ) -> None:
        """`outside_proc` is a descriptor of the machine's /proc, which the sandbox hides."""
        self._start_program = partial(Child, server=fork_server, journal_fd=journal_fd)
        self._name, self._journal_fd = name, journal_fd
        self._privileges, self._outside_proc = privileges, outside_proc
        self._metadata = b""
        self._programs: dict[str, Child] = {}
        self._acting_for_nodes: list[Child] = []
        self._injection: FaultInjection | None = None
        self._injection_lock = threading.Lock()
        self._watching_ports = False

    # The lab itself

    def build(
        self, fabric: Fabric, transport: Transport, backend: BackendChoice, light: bool
    ) -> Mechanisms:
        """Bring the fabric up. With `light`, cables start in their cheaper form where they can."""
        from testbed.dataplane import network
        from testbed.dataplane.backends import selection

        self._backend = selection.make(backend, self._name, self._outside_proc)
        try:
            self._network = network.build(fabric, transport, self._backend, light=light)
        except OSError as error:
            advice = f"; {_ADVICE[error.errno]}" if error.errno in _ADVICE else ""
            raise MachineError(f"the kernel refused to build the lab: {error}{advice}") from None
        self._site = self._network.site
        if fabric.physical.delay_ns or fabric.physical.queues:
            self._fault_injection()  # which sets up the fabric's own delays and queues
        self._backend.boot()
        used = {"backend": self._backend.mechanism, "privileges": self._privileges}
        return used | self._network.mechanisms

    def set_metadata(self, metadata: bytes) -> None:
        """Store something for clients that attach later. The lab itself does not read it."""
        self._metadata = metadata

    def get_metadata(self) -> bytes:
        """What `set_metadata` stored. It is empty until then."""
        return self._metadata

    def read_journal(self, offset: int = 0) -> bytes:
        """The journal's whole lines from `offset` on, timed by the machine's monotonic clock."""
        with Path(f"/proc/self/fd/{self._journal_fd}").open("rb") as journal_file:
            journal_file.seek(offset)
            written = journal_file.read()
        return written[: written.rfind(b"\n") + 1]

    def kept_files(self) -> dict[str, bytes]:
        """The logs that programs have kept so far, by name."""
        from testbed.runtime import kept_files

        return kept_files.read_all()

    def watch_ports(self, *, has_agents: bool) -> None:
        """From now on, journal what is done to a port by hand, and restore one that comes back."""
        self._fault_injection().ports.start(has_agents=has_agents)
        self._watching_ports = True

    def traffic(self) -> Traffic:
        """What every port's queue has sent, dropped and marked so far, and what it holds."""
        return self._fault_injection().traffic()

    def open_tap(self, link: str, snaplen: int) -> control.Descriptors:
        """Two packet rings: what the link's first-named port sends, and what it receives.

        Sent frames are captured as they enter the cable, since BPF sends past a port's own taps.
        """
        from testbed.dataplane.cable import middle_index
        from testbed.linux.packet_ring import open_ring

        port = self._site.fabric.port(link)
        with self._fault_injection().timers.lock:
            self._network.cables[port.link].make_full()
        sent = open_ring(socket.if_indextoname(middle_index(port.id)), snaplen)
        with self._site.namespaces[port.node].entered():
            received = open_ring(self._site.ifname[port.id], snaplen)
        return control.Descriptors([sent.detach(), received.detach()])

    # Programs

    def preload(self, name: str, module: str) -> None:
        """Start a program's process, so that its imports are done before it is launched."""
        self._programs[name] = self._start_program(name, module)

    def launch(
        self, name: str, module: str, settings: object, *, acts_for_nodes: bool = False
    ) -> None:
        """Run a `Program`. One that acts for nodes is told when a node stops or starts."""
        if name not in self._programs:
            self.preload(name, module)
        self._programs[name].tell((self._site, settings))
        if acts_for_nodes:
            self._acting_for_nodes.append(self._programs[name])

    def wait_ready(self, name: str, timeout_s: float) -> Mechanisms:
        return self._programs[name].wait_ready(timeout_s)

    def tell(self, name: str, message: object) -> None:
        """Send a message on a program's control channel."""
        self._programs[name].tell(message)

    def stop(self, name: str) -> None:
        """Let a program finish. If it failed at any time, that is raised here."""
        program = self._programs.pop(name)
        self._acting_for_nodes = [other for other in self._acting_for_nodes if other is not program]
        program.stop()

    # Faults, for a trial

    def check_impairment_mechanisms(self) -> Lacks:
        """Which ways to impair a link this lab cannot use, and why."""
        return self._fault_injection().unavailable_impairments()

    def prepare(self, faults: Sequence[Fault]) -> None:
        """Do beforehand whatever would make these faults late."""
        injector = self._fault_injection().injector
        for fault in faults:
            injector.prepare(fault)

    def inject(self, fault: Fault) -> None:
        """The fault is in force when this returns, and until `heal` is given its id."""
        self._fault_injection().injector.inject(fault)

    def heal(self, fault_id: int) -> None:
        """Repair a fault, and return when its links have trained and work again."""
        self._fault_injection().injector.heal(fault_id)

    def play(self, timetable: Timetable) -> Mechanisms:
        """Inject each fault at its time, and return at the timetable's end."""
        return self._fault_injection().play(timetable)

    # Faults, for a lab that stays up. An injection is the faults of one `testbed inject`.

    def start_injection(self, schedule: Sequence[Fault], first_ns: int) -> int:
        """Play a schedule from now on. Returns the injection's number once `first_ns` is past."""
        return self._fault_injection().live_schedule.place(schedule, first_ns)

    def heal_injections(self, which: int | str | None) -> Healed:
        """End one injection by its number, those on a link or node, or all."""
        return self._fault_injection().live_schedule.heal(which)

    def list_outstanding_faults(self) -> list[Fault]:
        """The injections' faults that are in force or still to come, with times from now."""
        return self._fault_injection().live_schedule.outstanding()

    def list_injections(self) -> list[Injection]:
        """A live lab's injections. Raises if any part of the lab has failed."""
        injection = self._fault_injection()
        injection.timers.verify()
        injection.ports.verify()
        for program in self._programs.values():
            program.verify()
        return injection.live_schedule.injections()

    def _fault_injection(self) -> FaultInjection:
        """The injector and its parts, made when first needed because their import is slow."""
        from testbed.inject.assembly import FaultInjection

        with self._injection_lock:
            if self._injection is None:
                self._injection = FaultInjection(
                    self._network,
                    self._backend,
                    self._journal_fd,
                    self._start_program,
                    self._announce_power,
                )
        return self._injection

    def _announce_power(self, power: Power) -> None:
        for program in self._acting_for_nodes:
            program.tell(power)

    # Serving the control socket

    def serve(self, listener: socket.socket) -> NoReturn:
        """Serve each channel in a thread of its own, until the sandbox is killed."""
        while True:
            if channel := control.accept(listener):
                threading.Thread(target=self._serve_channel, args=(channel,), daemon=True).start()

    def _serve_channel(self, channel: control.Channel) -> None:
        with channel, suppress(EOFError, ConnectionError):
            while True:
                request: control.Call | control.RunCommand = channel.recv()
                match request:
                    case control.Call(method, args, kwargs):
                        reply = _attempt(request.name, partial(method, self, *args, **kwargs))
                        control.send_reply(channel, reply)
                    case control.RunCommand():
                        self._run_command(channel, request)
                        return
                    case _:
                        assert_never(request)

    def _run_command(self, channel: control.Channel, request: control.RunCommand) -> None:
        """The backend may leave this thread in the node's namespaces, so it serves nothing more."""
        stdio = control.receive_descriptors(channel)
        try:
            outcome = _attempt("run a command", lambda: self._run_to_end(channel, request, stdio))
        finally:
            for fd in stdio:
                os.close(fd)
        if self._watching_ports:  # so that the next command meets what this one did to a port
            self._fault_injection().ports.catch_up()
        channel.send(outcome)

    def _run_to_end(
        self, channel: control.Channel, request: control.RunCommand, stdio: list[int]
    ) -> int:
        from testbed.lab.signals import wait_forwarding_signals

        node, stopped = self._site.fabric.node(request.node).name, self._backend.stopped
        process = self._backend.run(node, request.launch, stdio)
        with suppress(OSError):  # if the client has gone, the command is killed below
            channel.send(None)
        return wait_forwarding_signals(control.duplicate(channel), process, lambda: node in stopped)


def _attempt(what: str, work: Callable[[], _Result]) -> _Result | InputError | MachineError:
    """The result of `work`, or else an error of a kind that a client can show to a user."""
    try:
        return work()
    except (InputError, MachineError) as error:
        return error
    except Exception as error:
        return MachineError(f"the lab could not {what}: {error}")
