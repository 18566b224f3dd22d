"""What is wrong with a host's modelled accelerator, in memory that the lab's programs share.

The memory stands for the hardware. The injector writes it, and only
`testbed.jobs.train.accelerator` reads it.
"""

from collections.abc import Iterator
from mmap import mmap
from struct import Struct
from typing import NamedTuple, Self

from testbed.fabric.graph import Fabric
from testbed.runtime.environment import shared_memory
from testbed.spec.limits import GPU_DEFECTS as SLOTS

KINDS = (None, "straggler", "bit-flip", "nan", "miscompute", "ecc")
_BODY, _USES = Struct("ddQq"), Struct("Q")
_BODIES_AT = SLOTS  # after a byte for each slot's kind
_USES_AT = _BODIES_AT + SLOTS * _BODY.size
SIZE = _USES_AT + SLOTS * _USES.size


class Defect(NamedTuple):
    """One defect of an accelerator. The `GpuDefect` action says what each field means."""

    kind: str
    amount: float = 0
    ratio: float = 0
    seed: int = 0
    onset_ns: int = 0


class Defects:
    """One host's defects, in a fixed number of slots."""

    def __init__(self, memory: mmap | bytearray) -> None:
        self._memory = memory

    @classmethod
    def of(cls, fabric: Fabric, host: str) -> Self:
        return cls(shared_memory(f"accelerator-{fabric.hosts.index(host)}", SIZE))

    def add(self, defect: Defect) -> int:
        """Returns the defect's slot. The kind is written last, so nobody reads half a defect."""
        slot = self._memory[:SLOTS].index(0)
        _BODY.pack_into(self._memory, _BODIES_AT + slot * _BODY.size, *defect[1:])
        _USES.pack_into(self._memory, _USES_AT + slot * _USES.size, 0)
        self._memory[slot] = KINDS.index(defect.kind)
        return slot

    def remove(self, slot: int) -> None:
        self._memory[slot] = 0

    def present(self, *kinds: str) -> Iterator[tuple[int, Defect]]:
        """The defects of these kinds that the host has, each with its slot."""
        for slot, code in enumerate(self._memory[:SLOTS]):
            if (kind := KINDS[code]) and kind in kinds:
                body = _BODY.unpack_from(self._memory, _BODIES_AT + slot * _BODY.size)
                yield slot, Defect(kind, *body)

    def use(self, slot: int) -> int:
        """Count one computation that met the defect, and return how many met it before.

        The count is in the shared memory, so it outlives a rank's process.
        """
        uses: int = _USES.unpack_from(self._memory, at := _USES_AT + slot * _USES.size)[0]
        _USES.pack_into(self._memory, at, uses + 1)
        return uses
