"""What a runtime needs from a detector: events go in, and frames and a verdict come out."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Protocol


class Machine(Protocol):
    """One end of one link. The runtime sends what it returns, and reads `up` after each event."""

    @property
    def up(self) -> bool: ...

    @property
    def due_ns(self) -> int | None:
        """When it next wants `on_timer`. A call that comes early does no harm."""

    def on_timer(self, now_ns: int) -> bytes | None: ...

    def on_frame(self, payload: bytes, now_ns: int) -> bytes | None:
        """`payload` is anything at all that arrived. What is not understood is ignored."""

    def on_carrier(self, present: bool, now_ns: int) -> None: ...


Start = Callable[[int, Random], Machine]
"""Makes the machine for the port with this id, which draws on this random stream."""


@dataclass(frozen=True)
class KernelToken:
    """The token's settings, for the kernel runtime."""

    interval_ns: int
    limit: int
    retry_ns: int | None
    """The pause before the next round of an end that has missed one, if shorter than usual."""


@dataclass(frozen=True)
class Detector:
    """A detector with its settings worked out, ready to be started on any port."""

    start: Start | KernelToken
    heeds_carrier: bool
    bound_ns: int
    """The stated worst case from a fault to the last end's verdict."""
    mechanisms: dict[str, str | int]
    """What was chosen for the user, for the manifest."""
