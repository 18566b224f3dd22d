"""The wear of every port's modelled optical module, in memory that the lab's programs share.

The memory stands for the hardware. The injector writes the wear, and a sensor can read only the
present state, never the fault behind it.
"""

from collections.abc import Iterable
from struct import Struct

from testbed.fabric.graph import Fabric, Port
from testbed.fabric.physical import Wear
from testbed.runtime.environment import shared_memory
from testbed.spec.limits import LANES

_STATE = Struct(f"{3 * LANES + 2}d")


class OpticalModules:
    def __init__(self, fabric: Fabric) -> None:
        self._memory = shared_memory("modules", 2 * len(fabric.links) * _STATE.size)

    def set(self, port: Port, wears: Iterable[Wear]) -> None:
        """Set the module's wear to the sum of `wears`."""
        parts = [(*w.ber, *w.dimming_db, *w.extra_bias, *w[3:]) for w in (Wear(), *wears)]
        _STATE.pack_into(self._memory, port.id * _STATE.size, *map(sum, zip(*parts, strict=True)))

    def wear(self, port: Port) -> Wear:
        values = _STATE.unpack_from(self._memory, port.id * _STATE.size)
        ber, dimming_db, extra_bias = (values[n * LANES : (n + 1) * LANES] for n in range(3))
        return Wear(ber, dimming_db, extra_bias, *values[3 * LANES :])
