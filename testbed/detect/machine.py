"""The interface between a detector and the runtime that runs it. Plugins are written against it.

A `Machine` takes events, and gives back frames to send and a verdict. A `Detector` says how to
start a detector on a node, and what the lab may expect of it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, assert_never, runtime_checkable

from testbed.detect.policy import Policy

if TYPE_CHECKING:
    from testbed.configs.folder import Configs
    from testbed.fabric.graph import Fabric

RuntimeName = Literal["user", "kernel", "daemon", "hardware"]
RUNTIMES: dict[RuntimeName, str] = {
    "user": "Python, with all nodes in one process.",
    "kernel": "A tc-BPF program on each port.",
    "daemon": "FRR or BIRD on every node, either installed or unpacked by `make daemons`.",
    "hardware": "Logic in the port itself, which only the simulator has.",
}
"""What runs under each runtime, for the reference page."""

Suite = Literal["frr", "bird"]

SCHEDULING_NS = 50_000_000
"""Added to every detection bound, because a detector shares its CPU with the whole lab."""


class Machine(Protocol):
    """A detector's state machine at one end of one link.

    The runtime sends any payload that a method returns, and reads `up` after each event.
    """

    @property
    def up(self) -> bool:
        """This end's verdict on the link."""

    @property
    def due_ns(self) -> int | None:
        """When the runtime should next call `on_timer`. An early call must do no harm."""

    def on_timer(self, now_ns: int) -> bytes | None: ...

    def on_frame(self, payload: bytes, now_ns: int) -> bytes | None:
        """`payload` can be any bytes at all. A machine ignores what it does not understand."""

    def on_carrier(self, present: bool, now_ns: int) -> None: ...


@runtime_checkable
class ChecksCabling(Protocol):
    """A machine whose frames name their sender, so that it can notice a miswired cable."""

    wrong_peer: int | None
    """The id of the port that this end hears, if the cabling plan puts another opposite."""


@runtime_checkable
class Skippable(Protocol):
    """A machine whose steady stretches the simulator need not run."""

    @property
    def memory_ns(self) -> int | None:
        """After this long with no change to its link or verdict, it reaches no further verdict,
        and its state owes nothing to what came before. None if that cannot be promised."""

    def skip_to(self, now_ns: int) -> None:
        """Set the timers as a steady stretch up to now would have. Frames in flight are lost."""


Start = Callable[[int, Random], Machine]
"""Makes a port's machine for the user runtime, given the port's id and its random stream."""


@dataclass(frozen=True)
class InKernel:
    """Settings for the kernel runtime: which BPF program runs on each port, and how often."""

    program: str
    initial_state: Callable[[int, Random], Sequence[int]]
    """Gives the initial 32-bit words of the program's struct, from a port's id and stream."""
    interval_ns: int
    retry_ns: int | None
    """The pause before an extra round for an end that has missed one. None for no extra rounds."""


class Bfd(NamedTuple):
    interval_ns: int
    multiplier: int


@dataclass(frozen=True)
class RoutingDaemons:
    """Settings for a routing suite's own daemons: the sessions on every link, or users' files."""

    suite: Suite
    bfd: Bfd | None
    """With `configs`, their quickest, which only says how much CPU the daemons will need."""
    bgp_hold_s: int | None = None
    """None if the lab sets up no BGP sessions."""
    owns_routes: bool = False
    configs: "Configs | None" = None
    converge_ns: int = 30 * 10**9
    """If they own the routes, how long they may take to settle once they are configured."""

    def bfd_frames_per_s(self, fabric: "Fabric") -> int:
        routers = self.configs.by_node if self.configs else fabric.nodes
        links = sum(all(end.node in routers for end in link.ends) for link in fabric.links)
        return 2 * links * 10**9 // self.bfd.interval_ns if self.bfd else 0


@dataclass(frozen=True)
class ProbeMesh:
    """Settings for probes from host to host, which take the place of a machine on each port."""

    interval_ns: int
    misses: int
    flows: int


@dataclass(frozen=True)
class Detector:
    """A detector with its settings worked out for one fabric, ready to start on any node."""

    start: Start | InKernel | RoutingDaemons | ProbeMesh
    """What each node runs. Its type selects the runtime."""
    bound_ns: int
    """The stated worst case from a fault to the last end's verdict."""
    heeds_carrier: bool = True
    """Whether the node tells the detector about changes of carrier."""
    policy: Callable[[], Policy] | None = None
    """Makes a port's flap policy."""
    mechanisms: dict[str, str | int] = field(default_factory=dict)
    """Settings that were chosen on the user's behalf, for the manifest."""
    starts_up: bool = False
    """Whether a link counts as up before the other end has been heard."""
    interval_ns: int | None = None
    """The longest time between a machine's periodic frames, by which the lab tells whether it
    was short of CPU. If it is None, the longest wait that a machine asks for is used."""
    drift_ppb: int | None = None
    """If each node is to have a timer of its own, the most that one gains or loses."""

    stands_for: RuntimeName | None = None
    """The runtime whose place its machine takes in the simulator, if not user space."""
    grace_ns: int = 0
    """How long after a node first believes a link dead, traffic with no other path keeps to it."""

    @property
    def runtime(self) -> RuntimeName:
        if callable(start := self.start):
            return self.stands_for or "user"
        match start:
            case ProbeMesh():
                return "user"
            case InKernel():
                return "kernel"
            case RoutingDaemons():
                return "daemon"
            case _:
                assert_never(start)

    @property
    def in_kernel(self) -> bool:
        return self.runtime == "kernel"

    @property
    def daemons(self) -> RoutingDaemons | None:
        return self.start if isinstance(self.start, RoutingDaemons) else None

    @property
    def configs(self) -> "Configs | None":
        return self.daemons.configs if self.daemons else None

    @property
    def owns_routes(self) -> bool:
        return self.daemons is not None and self.daemons.owns_routes
