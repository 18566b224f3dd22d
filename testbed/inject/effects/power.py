"""Stops and resumes nodes. A node runs again when the last fault that holds it has ended."""

import signal
from collections import defaultdict
from collections.abc import Callable

from testbed.dataplane.backends import Backend
from testbed.faults.actions import Pause, Restart
from testbed.faults.fault import Fault
from testbed.linux import processes
from testbed.runtime.program import Power
from testbed.runtime.site import Site


class NodePower:
    def __init__(self, site: Site, backend: Backend, announce: Callable[[Power], None]) -> None:
        """`announce` tells the programs that act for nodes."""
        self._site, self._backend, self._announce = site, backend, announce
        self._holds: dict[str, dict[int, bool]] = defaultdict(dict)
        """By node and fault, whether that fault stops the node's kernel detector too."""
        self._rebooted: set[str] = set()

    def prepare(self, fault: Fault) -> None:
        for node in fault.nodes:
            self._site.fabric.node(node)

    def start(self, fault: Fault) -> None:
        kernel_too = not isinstance(fault.action, Pause) or fault.action.kernel_too
        for node in fault.nodes:
            self._holds[node][fault.id] = kernel_too
            self._apply(node)

    def end(self, fault: Fault) -> None:
        for node in fault.nodes:
            was_held = self._holds[node].pop(fault.id, None) is not None
            if was_held and isinstance(fault.action, Restart):
                self._rebooted.add(node)
            self._apply(node)

    def verify(self, fault: Fault) -> None:
        """SIGSTOP cannot be refused. A node's own software is slower to reach, so follows here."""
        for node in fault.nodes:
            self._backend.suspend(node, bool(self._holds[node]))

    def _apply(self, node: str) -> None:
        """Processes freeze. Were they killed, their launcher would know at once."""
        holds = self._holds[node]
        afresh = not holds and node in self._rebooted
        if afresh:
            self._rebooted.remove(node)
        self._announce(Power(node, not holds, not any(holds.values()), afresh))
        number = signal.SIGSTOP if holds else signal.SIGCONT
        processes.signal_all_in(self._site.namespaces[node], number)
