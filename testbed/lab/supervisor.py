"""The process that owns a lab. It serves the calls of `testbed.lab.client.Lab`, by name."""

import errno
import os
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from testbed.errors import InputError, MachineError
from testbed.fabric.graph import Fabric
from testbed.faults.actions import Burn, Cross, Impair, Misset, Pause, Saturate, Send, Sift
from testbed.faults.fault import Action, Fault, Sever, Timetable
from testbed.journal import Traffic, Writer
from testbed.lab import control, network
from testbed.lab.attendant import attend
from testbed.lab.backends import Choice, Process, choosing
from testbed.lab.cable import middle_index
from testbed.lab.child import Child
from testbed.lab.command import Launch
from testbed.lab.desk import Desk, Injection
from testbed.lab.hands import Hand
from testbed.lab.hands.cuts import Cuts
from testbed.lab.hands.flows import Flows
from testbed.lab.hands.impairments import Impairments
from testbed.lab.hands.load import Load
from testbed.lab.hands.power import Switchboard
from testbed.lab.hands.queues import Queues
from testbed.lab.hands.sieves import Sieves
from testbed.lab.hands.swaps import Swaps
from testbed.lab.impair.means import Lacks
from testbed.lab.impair.stages import Stages
from testbed.lab.injector import Injector
from testbed.lab.kernel.fib import Tcp
from testbed.lab.kernel.ring import open_ring
from testbed.lab.program import Power
from testbed.lab.timers import Timers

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
        stdio = control.receive_descriptors(channel)
        try:
            outcome = _attempt("run a command", self._start_command, node, launch, stdio)
            if not isinstance(outcome, Exception):
                with suppress(OSError):  # the attendant will find its owner gone
                    channel.send(None)
                outcome = _attempt("attend", attend, control.duplicate(channel), outcome)
        finally:
            for fd in stdio:
                os.close(fd)
        channel.send(outcome)

    def _start_command(self, node: str, launch: Launch, stdio: list[int]) -> Process:
        return self._backend.run(self._site.fabric.node(node).name, launch, stdio)

    def build(self, fabric: Fabric, tcp: Tcp, backend: Choice, light: bool) -> dict[str, str]:
        self._backend = choosing.make(backend, self._name, self._outside_proc)
        try:
            self._network = network.build(fabric, tcp, self._backend, light=light)
        except OSError as error:
            advice = f"; {_ADVICE[error.errno]}" if error.errno in _ADVICE else ""
            raise MachineError(f"the kernel refused to build the lab: {error}{advice}") from None
        self._site = self._network.site
        self._timers, self._stages = Timers(), Stages(fabric.mtu, self._start_own)
        self._impairments = Impairments(self._network, self._stages, self._timers)
        self._impairments.lay_standing_delays()
        self._queues, self._flows = Queues(self._network), Flows(self._start_own)
        writer, count = Writer(self._journal_fd), self._queues.count
        self._injector = Injector(self._network, writer, self._hands(), self._timers, count)
        self._desk = Desk(fabric, self._injector, self._timers)
        self._backend.boot()
        used = {"backend": self._backend.mechanism, "privileges": self._privileges}
        return used | self._network.mechanisms

    def introduce(self, about: bytes) -> None:
        self._about = about

    def about(self) -> bytes:
        return self._about

    def place(self, schedule: Sequence[Fault], first_ns: int) -> int:
        return self._desk.place(schedule, first_ns)

    def withdraw(self, which: int | str | None) -> list[int]:
        return self._desk.heal(which)

    def injections(self) -> list[Injection]:
        """A lab that has lost a part has nothing true to say."""
        self._timers.verify()
        for child in self._children.values():
            child.verify()
        return self._desk.injections()

    def read_journal(self, offset: int) -> bytes:
        with Path(f"/proc/self/fd/{self._journal_fd}").open("rb") as spool:
            spool.seek(offset)
            written = spool.read()
        return written[: written.rfind(b"\n") + 1]

    def tap(self, link: str, snaplen: int) -> control.Sockets:
        """What a port sends is taken as it enters the cable: BPF sends past the port's taps."""
        port = self._site.fabric.port(link)
        with self._timers.lock:
            self._network.cables[port.link].equip()
        sent = open_ring(socket.if_indextoname(middle_index(port.id)), snaplen)
        with self._site.namespaces[port.node].entered():
            return control.Sockets([sent, open_ring(self._site.ifname[port.id], snaplen)])

    def launch(self, name: str, module: str, settings: object, acts_for_nodes: bool) -> None:
        self._children[name] = Child(name, module, self._site, settings, self._journal_fd)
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
        for fault in faults:
            self._injector.prepare(fault)

    def inject(self, fault: Fault) -> None:
        self._injector.inject(fault)

    def heal(self, fault_id: int) -> None:
        self._injector.heal(fault_id)

    def play(self, timetable: Timetable) -> dict[str, str]:
        scheduling = "real-time" if self._injector.play(timetable) else "best effort"
        with self._timers.lock:
            self._impairments.verify_all()
            self._flows.verify_all()
        return {"injector": scheduling, **self._impairments.mechanisms, **self._queues.mechanisms}

    def lacks(self) -> Lacks:
        with self._timers.lock:
            return self._stages.lacks

    def traffic(self) -> Traffic:
        with self._timers.lock:
            return self._queues.count(self._site.fabric.links)

    def _hands(self) -> dict[type[Action], Hand]:
        switchboard = Switchboard(self._site, self._backend, self._announce)
        load = Load(self._site.fabric, self._start_own)
        return {
            Sever: Cuts(self._network, switchboard, self._timers),
            Impair: self._impairments,
            Sift: Sieves(self._site.fabric),
            Cross: Swaps(self._network, self._impairments.follow),
            Misset: self._queues,
            Send: self._flows,
            Pause: switchboard,
            Burn: load,
            Saturate: load,
        }

    def _start_own(self, name: str, module: str) -> Child:
        return Child(name, module, self._site, None, self._journal_fd)

    def _announce(self, power: Power) -> None:
        for child in self._acting_for_nodes:
            child.tell(power)
        self._flows.on_power(power)


def _attempt(what: str, work: Callable[..., Any], *arguments: object) -> Any:
    """The result, or else an error that is fit to send."""
    try:
        return work(*arguments)
    except (InputError, MachineError) as error:
        return error
    except Exception as error:
        return MachineError(f"the lab could not {what}: {error}")
