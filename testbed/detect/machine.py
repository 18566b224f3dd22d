"""What a runtime needs from a detector: events go in, and frames and a verdict come out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from testbed.detect.policy import Policy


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


@runtime_checkable
class Identifying(Protocol):
    """A machine whose frames name their sender."""

    stranger: int | None
    """The id of a port that it hears in place of its peer."""


Start = Callable[[int, Random], Machine]
"""Makes the machine for the port with this id, which draws on this random stream."""


@dataclass(frozen=True)
class InKernel:
    """One of the kernel runtime's programs, and its settings."""

    program: str
    first_state: Callable[[int, Random], Sequence[int]]
    """For the port with this id, the words of the program's own struct."""
    interval_ns: int
    retry_ns: int | None
    """The pause before an extra round for an end that is waiting, if it gets any."""


class Bfd(NamedTuple):
    interval_ns: int
    multiplier: int


@dataclass(frozen=True)
class RealPeer:
    """A routing suite's own daemons, and which sessions they run on every link."""

    suite: Literal["frr", "bird"]
    bfd: Bfd | None
    bgp_hold_s: int | None = None
    owns_routes: bool = False


@dataclass(frozen=True)
class ProbeMesh:
    """Probes from host to host, and not a machine on each port."""

    interval_ns: int
    misses: int
    flows: int


@dataclass(frozen=True)
class Detector:
    """A detector with its settings worked out, ready to be started on any port."""

    start: Start | InKernel | RealPeer | ProbeMesh
    bound_ns: int
    """The stated worst case from a fault to the last end's verdict."""
    heeds_carrier: bool = True
    policy: Callable[[], Policy] | None = None
    mechanisms: dict[str, str | int] = field(default_factory=dict)
    """What was chosen for the user, for the manifest."""
    starts_up: bool = False
    """It takes a link to be up without hearing from the other end."""
    interval_ns: int | None = None
    """The longest time between a machine's periodic frames, by which the lab tells whether it
    was short of CPU. If it is None, the longest wait that a machine asks for is used."""

    @property
    def in_kernel(self) -> bool:
        return isinstance(self.start, InKernel)

    @property
    def runtime(self) -> str:
        return "daemon" if self.peer else "kernel" if self.in_kernel else "user"

    @property
    def peer(self) -> RealPeer | None:
        return self.start if isinstance(self.start, RealPeer) else None

    @property
    def owns_routes(self) -> bool:
        return self.peer is not None and self.peer.owns_routes
