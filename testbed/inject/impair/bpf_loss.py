"""A stage that loses and duplicates frames with the seeded tc-BPF program in bpf_loss.c."""

import os
from pathlib import Path
from struct import Struct

from testbed.errors import MachineError
from testbed.faults.quality import Quality
from testbed.inject.impair.divert import Divert
from testbed.linux import attach, bpf, port_state

_COMPILED = Path(__file__).with_name("programs.json")
_SETTINGS = Struct("10Q")
_OTHER_STREAM = 1 << 63  # half of the generator's period away


def unavailable() -> str | None:
    """Why this process cannot use it, or None if it can."""
    return bpf.load_error(lambda: os.close(_load()[1]))


def _load() -> tuple[bpf.Array, int]:
    settings = bpf.Array(1, _SETTINGS.size)
    return settings, bpf.load_compiled(_COMPILED, "loss", settings=settings.fd)


class BpfLoss:
    mechanism = "BPF, seeded"

    def __init__(self, divert: Divert) -> None:
        self.divert = divert
        self._settings, program = _load()
        attach.program(divert.middle, [divert.entrance], program, attach.EGRESS)
        os.close(program)

    def prepare(self, quality: Quality) -> None:
        pass

    def set(self, quality: Quality) -> None:
        losses = (quality.loss, quality.loss_in_burst, quality.bursts.begin, quality.bursts.end)
        chances = (round(c * 2**63) for c in (*losses, quality.codeword_loss, quality.duplicate))
        seeds = quality.seed, quality.seed ^ _OTHER_STREAM
        packed = _SETTINGS.pack(*seeds, quality.starts_in_burst, *chances, self.divert.far)
        self._settings.words[:] = memoryview(packed).cast("I")

    def cut(self) -> None:
        pass  # It holds no frames.

    def finish_cut(self) -> None:
        pass

    def verify(self) -> None:
        """Its settings are the kernel's own memory, so need no reading back."""
        if not port_state.filters(self.divert.middle, self.divert.entrance, attach.EGRESS):
            raise MachineError("the BPF program is gone from its cable")
