"""The interface of a runtime, which runs one node's detector and reports its verdicts."""

import socket
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import TYPE_CHECKING, NamedTuple, Protocol

from testbed.fabric.graph import Port

if TYPE_CHECKING:  # it needs Linux, and the simulator shares this module
    from testbed.runtime.program import Power


class Listener(Protocol):
    """Takes a runtime's reports. `t_ns` is when the event happened, if that was before now."""

    def on_verdict(self, port: Port, up: bool, t_ns: int | None = None) -> None: ...

    def on_wrong_peer(self, port: Port, port_id: int, t_ns: int | None = None) -> None:
        """`port` hears the port `port_id`, which the cabling plan does not put opposite."""


class Usage(NamedTuple):
    """What a node's detector has used so far."""

    frames: int
    sent_bytes: int
    cpu_ns: int = 0
    """The CPU time of the detector's own processes, outside the node daemon."""
    periodic_sent: int = 0
    periodic_due: int = 0
    """The frames that its timers sent, and the frames that were due at their interval."""


class Runtime(Protocol):
    """Runs one node's detector: in Python, in BPF, in routing daemons, or as host probes."""

    @property
    def ready(self) -> bool:
        """Whether the detector holds every one of the node's links up."""

    @property
    def due_ns(self) -> int | None:
        """When to call `on_timer`."""

    @property
    def watched(self) -> Mapping[int, Callable[[], None]]:
        """The runtime's own descriptors, and what to call when each is readable."""

    @property
    def sockets(self) -> Sequence[socket.socket]:
        """The runtime's own packet sockets, which the node daemon closes at the end."""

    def usage(self) -> Usage: ...

    def on_timer(self, now_ns: int) -> None: ...

    def on_frame(self, port: Port, payload: bytes, now_ns: int) -> None: ...

    def on_carrier(self, port: Port, present: bool, now_ns: int) -> None: ...

    def on_power(self, power: "Power") -> None:
        """The node's software or kernel has stopped or resumed."""

    def restart(self) -> None:
        """Forget all state, as after a reboot. It is called while the node is stopped."""


def port_stream(seed: int, port: Port) -> Random:
    """A port's own random stream, which is the same under every runtime."""
    return Random(f"{seed}/port/{port.id}")
