"""Stops and resumes nodes. A node runs again when the last fault that stopped it has ended."""

import signal
from collections import defaultdict

from testbed.faults.actions import Pause, Restart
from testbed.faults.fault import Fault
from testbed.inject.effects import Effect, Effects
from testbed.linux import processes
from testbed.runtime.program import Power


class NodePower(Effect):
    actions = (Pause,)

    def __init__(self, lab: Effects) -> None:
        self._site, self._backend = lab.network.site, lab.backend
        self.listeners = [lab.announce_power]
        """Each is told when a node stops or resumes."""
        self._active: dict[str, dict[int, bool]] = defaultdict(dict)
        """By node and fault, whether that fault stops the node's kernel detector too."""
        self._rebooted: set[str] = set()

    def prepare(self, fault: Fault) -> None:
        for node in fault.nodes:
            self._site.fabric.node(node)

    def start(self, fault: Fault) -> None:
        kernel_too = not isinstance(fault.action, Pause) or fault.action.kernel_too
        for node in fault.nodes:
            self._active[node][fault.id] = kernel_too
            self._apply(node)

    def end(self, fault: Fault) -> None:
        for node in fault.nodes:
            was_stopped = self._active[node].pop(fault.id, None) is not None
            if was_stopped and isinstance(fault.action, Restart):
                self._rebooted.add(node)
            self._apply(node)

    def verify(self, fault: Fault) -> None:
        """SIGSTOP needs no check. A container is slow to pause, so that is done here."""
        for node in fault.nodes:
            self._backend.suspend(node, bool(self._active[node]))

    def _apply(self, node: str) -> None:
        """Processes are frozen and not killed, or their launcher would know of it at once."""
        faults = self._active[node]
        afresh = not faults and node in self._rebooted
        if afresh:
            self._rebooted.remove(node)
        for listener in self.listeners:
            listener(Power(node, not faults, not any(faults.values()), afresh))
        number = signal.SIGSTOP if faults else signal.SIGCONT
        processes.signal_all_in(self._site.namespaces[node], number)
