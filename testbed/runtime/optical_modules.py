"""The present state of every port's modelled module, in memory that the lab's programs share.

It stands for the hardware: the injector wears it, and a sensor can tell only how it is now.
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
        parts = [(*w.ber, *w.dimming_db, *w.extra_bias, *w[3:]) for w in (Wear(), *wears)]
        _STATE.pack_into(self._memory, port.id * _STATE.size, *map(sum, zip(*parts, strict=True)))

    def wear(self, port: Port) -> Wear:
        values = _STATE.unpack_from(self._memory, port.id * _STATE.size)
        ber, dimming_db, extra_bias = (values[n * LANES : (n + 1) * LANES] for n in range(3))
        return Wear(ber, dimming_db, extra_bias, *values[3 * LANES :])
