"""The process that owns a lab. It serves the calls of `testbed.lab.client.Lab`, by name."""

import errno
import os
import signal
import socket
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from testbed.errors import InputError, MachineError
from testbed.fabric.graph import Fabric
from testbed.faults.actions import Burn, Cross, Impair, Misset, Pause, Saturate, Send, Sift
from testbed.faults.fault import Action, Fault, Sever, Timetable
from testbed.journal import Traffic, Writer
from testbed.lab import control, network
from testbed.lab.backend import BACKENDS
from testbed.lab.child import Child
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
    def __init__(self, journal_fd: int, privileges: str) -> None:
        self._journal_fd = journal_fd
        self._privileges = privileges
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
                try:
                    reply = getattr(self, call)(*arguments)
                except (InputError, MachineError) as error:
                    reply = error
                except Exception as error:
                    reply = MachineError(f"the lab could not {call}: {error}")
                channel.send(reply)

    def build(self, fabric: Fabric, tcp: Tcp, backend: str) -> dict[str, str]:
        try:
            self._network = network.build(fabric, tcp, BACKENDS[backend]())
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
        return {"backend": backend, "privileges": self._privileges, **self._network.mechanisms}

    def exec(
        self, node: str, command: Sequence[str], timeout_s: float
    ) -> subprocess.CompletedProcess[str]:
        with self._site.namespaces[self._site.fabric.node(node).name].entered():
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                errors="replace",
                start_new_session=True,
            )
        with process:
            try:
                stdout, stderr = process.communicate(timeout=timeout_s)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise MachineError(f"{command[0]} ran on {node} for over {timeout_s:g} s") from None
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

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
        switchboard = Switchboard(self._site, self._announce)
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
