"""Takes links down. A node that fails loses its power too.

Frames stop at once. A port with a debounce time keeps its carrier until it has been without a
signal for that long, whether through one fault or several that overlap.
"""

import time
from collections import defaultdict
from functools import partial

from testbed.dataplane.cable import Cable, Cut
from testbed.fabric.graph import Port
from testbed.faults.fault import CutLinks, Fault
from testbed.inject.effects import Effect, Effects
from testbed.inject.effects.impairments import Impairments
from testbed.inject.effects.power import NodePower


class Cuts(Effect):
    actions = (CutLinks,)

    def __init__(self, lab: Effects) -> None:
        self._fabric, self._cables = lab.network.site.fabric, lab.network.cables
        self._impairments, self._power = lab.get(Impairments), lab.get(NodePower)
        self._timers = lab.timers
        self._debounce_ns = self._fabric.physical.debounce_ns
        self._debounced = {port.link for port in self._debounce_ns}
        self._dark: dict[Port, set[int]] = defaultdict(set)
        """On links that debounce, the faults that leave each port without a signal."""

    def prepare(self, fault: Fault) -> None:
        self._power.prepare(fault)

    def start(self, fault: Fault) -> None:
        onset_ns, darkened = time.monotonic_ns(), self._darkened(fault)
        waiting = {port.link for port in darkened}
        for cable, side in self._cables_of(fault):
            mode = "silent" if cable.link in waiting else fault.mode or "carrier"
            cable.cut(fault.id, Cut(mode, side))
        self._impairments.cut(fault)
        for port in darkened:
            self._dark[port].add(fault.id)
            if port not in self._debounce_ns:
                self._drop_carrier(port)
            elif len(self._dark[port]) == 1:
                drop = partial(self._drop_carrier, port, verified=True)
                self._timers.set(port, onset_ns + self._debounce_ns[port], drop)
        self._power.start(fault)

    def end(self, fault: Fault) -> None:
        for port in (darkened := self._darkened(fault)):
            self._dark[port].discard(fault.id)
        lit = [port for port in darkened if not self._dark[port]]
        for port in lit:
            self._timers.cancel(port)
        for cable, _ in self._cables_of(fault):
            cable.mend(fault.id, *(port for port in lit if port.link is cable.link))
        self._power.end(fault)

    def verify(self, fault: Fault) -> None:
        self._impairments.finish_cut(fault)
        for cable, _ in self._cables_of(fault):
            cable.verify()
        self._power.verify(fault)

    def _drop_carrier(self, port: Port, *, verified: bool = False) -> None:
        self._cables[port.link].cut(port, Cut("one-end", port.side))
        if verified:
            self._cables[port.link].verify()

    def _darkened(self, fault: Fault) -> list[Port]:
        """The ports that the fault leaves without a signal, on links that debounce."""
        return [port for port in fault.darkened(self._fabric) if port.link in self._debounced]

    def _cables_of(self, fault: Fault) -> list[tuple[Cable, int]]:
        return [(self._cables[port.link], port.side) for port in fault.ports(self._fabric)]
