"""The process that owns a lab. It serves the calls of `testbed.lab.client.OwnedLab`, by name.

It imports little until it must, so that the programs that it summons can start loading at once.
"""

from __future__ import annotations

import errno
import os
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from testbed.errors import InputError, MachineError
from testbed.lab import control
from testbed.runtime.child import Child

if TYPE_CHECKING:
    from testbed.dataplane.backends import BackendChoice, Launch, Process
    from testbed.fabric.graph import Fabric
    from testbed.faults.fault import Fault, Timetable
    from testbed.inject.assembly import FaultInjection
    from testbed.inject.impair.mechanisms import Lacks
    from testbed.inject.live_schedule import Healed, Injection
    from testbed.journal import Traffic
    from testbed.linux.fib import Tcp
    from testbed.runtime.program import Power

_MODULES = "a lab needs the kernel modules veth, sch_htb, sch_ingress, cls_u32 and act_mirred"
_ADVICE = {
    errno.ENOENT: _MODULES,
    errno.EOPNOTSUPP: _MODULES,
    errno.EMFILE: "raise the hard limit on open files (ulimit -Hn)",
    errno.ENOSPC: "raise the sysctls user.max_net_namespaces and user.max_uts_namespaces",
    errno.EPERM: "run it with sudo",
}


class Supervisor:
    def __init__(self, name: str, journal_fd: int, privileges: str, outside_proc: int) -> None:
        self._name, self._journal_fd = name, journal_fd
        self._privileges, self._outside_proc = privileges, outside_proc
        self._about = b""
        self._children: dict[str, Child] = {}
        self._acting_for_nodes: list[Child] = []
        self._rigged: FaultInjection | None = None
        self._rigging = threading.Lock()
        self._watching = False

    def serve(self, listener: socket.socket) -> NoReturn:
        """Until the keeper ends the lab."""
        while True:
            if channel := control.accept(listener):
                threading.Thread(target=self._answer, args=(channel,), daemon=True).start()

    def _answer(self, channel: control.Channel) -> None:
        with channel, suppress(EOFError, ConnectionError):
            while True:
                call, arguments = channel.recv()
                if call == control.RUN:
                    return self._run(channel, *arguments)
                reply = _attempt(call, getattr(self, call), *arguments)
                if isinstance(reply, control.Sockets):
                    reply.hand_over(channel)
                else:
                    channel.send(reply)
        return None

    def _run(self, channel: control.Channel, node: str, launch: Launch) -> None:
        """This thread ends with the command, so it does not matter where it is left."""
        from testbed.lab.signals import attend

        stdio = control.receive_descriptors(channel)
        try:
            outcome = _attempt("run a command", self._start_command, node, launch, stdio)
            if not isinstance(outcome, Exception):
                with suppress(OSError):  # the attendant will find its owner gone
                    channel.send(None)
                owner, stopped = control.duplicate(channel), self._backend.stopped
                outcome = _attempt("attend", attend, owner, outcome, lambda: node in stopped)
        finally:
            for fd in stdio:
                os.close(fd)
        if self._watching:  # so that the next command meets what this one did to a port
            self._rig().ports.catch_up()
        channel.send(outcome)

    def _start_command(self, node: str, launch: Launch, stdio: list[int]) -> Process:
        return self._backend.run(self._site.fabric.node(node).name, launch, stdio)

    def build(
        self, fabric: Fabric, tcp: Tcp, backend: BackendChoice, light: bool
    ) -> dict[str, str]:
        from testbed.dataplane import network
        from testbed.dataplane.backends import selection

        self._backend = selection.make(backend, self._name, self._outside_proc)
        try:
            self._network = network.build(fabric, tcp, self._backend, light=light)
        except OSError as error:
            advice = f"; {_ADVICE[error.errno]}" if error.errno in _ADVICE else ""
            raise MachineError(f"the kernel refused to build the lab: {error}{advice}") from None
        self._site = self._network.site
        if fabric.physical.delay_ns or fabric.physical.queues:
            self._rig()
        self._backend.boot()
        used = {"backend": self._backend.mechanism, "privileges": self._privileges}
        return used | self._network.mechanisms

    def introduce(self, about: bytes) -> None:
        self._about = about

    def about(self) -> bytes:
        return self._about

    def watch_ports(self, has_agents: bool) -> None:
        self._rig().ports.start(has_agents=has_agents)
        self._watching = True

    def place(self, schedule: Sequence[Fault], first_ns: int) -> int:
        return self._rig().desk.place(schedule, first_ns)

    def withdraw(self, which: int | str | None) -> Healed:
        return self._rig().desk.heal(which)

    def outstanding(self) -> list[Fault]:
        return self._rig().desk.outstanding()

    def injections(self) -> list[Injection]:
        """A lab that has lost a part has nothing true to say."""
        self._rig().timers.verify()
        self._rig().ports.verify()
        for child in self._children.values():
            child.verify()
        return self._rig().desk.injections()

    def read_journal(self, offset: int) -> bytes:
        with Path(f"/proc/self/fd/{self._journal_fd}").open("rb") as spool:
            spool.seek(offset)
            written = spool.read()
        return written[: written.rfind(b"\n") + 1]

    def tap(self, link: str, snaplen: int) -> control.Sockets:
        """What a port sends is taken as it enters the cable: BPF sends past the port's taps."""
        from testbed.dataplane.cable import middle_index
        from testbed.linux.packet_ring import open_ring

        port = self._site.fabric.port(link)
        with self._rig().timers.lock:
            self._network.cables[port.link].make_full()
        sent = open_ring(socket.if_indextoname(middle_index(port.id)), snaplen)
        with self._site.namespaces[port.node].entered():
            return control.Sockets([sent, open_ring(self._site.ifname[port.id], snaplen)])

    def summon(self, name: str, module: str) -> None:
        self._children[name] = Child(name, module, self._journal_fd)

    def launch(self, name: str, module: str, settings: object, acts_for_nodes: bool) -> None:
        if name not in self._children:
            self.summon(name, module)
        self._children[name].tell((self._site, settings))
        if acts_for_nodes:
            self._acting_for_nodes.append(self._children[name])

    def wait_ready(self, name: str, timeout_s: float) -> dict[str, str]:
        return self._children[name].wait_ready(timeout_s)

    def tell(self, name: str, message: object) -> None:
        self._children[name].tell(message)

    def stop(self, name: str) -> None:
        child = self._children.pop(name)
        self._acting_for_nodes = [other for other in self._acting_for_nodes if other is not child]
        child.stop()

    def prepare(self, faults: Sequence[Fault]) -> None:
        injector = self._rig().injector
        for fault in faults:
            injector.prepare(fault)

    def inject(self, fault: Fault) -> None:
        self._rig().injector.inject(fault)

    def heal(self, fault_id: int) -> None:
        self._rig().injector.heal(fault_id)

    def play(self, timetable: Timetable) -> dict[str, str]:
        return self._rig().play(timetable)

    def lacks(self) -> Lacks:
        return self._rig().lacks()

    def traffic(self) -> Traffic:
        return self._rig().traffic()

    def _rig(self) -> FaultInjection:
        """Made when first needed, since it takes as long to import as a small lab to build."""
        from testbed.inject.assembly import FaultInjection

        with self._rigging:
            if self._rigged is None:
                self._rigged = FaultInjection(
                    self._network, self._backend, self._journal_fd, self._announce
                )
        return self._rigged

    def _announce(self, power: Power) -> None:
        for child in self._acting_for_nodes:
            child.tell(power)


def _attempt(what: str, work: Callable[..., Any], *arguments: object) -> Any:
    """The result, or else an error that is fit to send."""
    try:
        return work(*arguments)
    except (InputError, MachineError) as error:
        return error
    except Exception as error:
        return MachineError(f"the lab could not {what}: {error}")
