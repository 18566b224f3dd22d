"""Where a node's detector runs. The agent sees only verdicts, whichever runtime reaches them."""

import socket
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import NamedTuple, Protocol

from testbed.fabric.graph import Port
from testbed.runtime.program import Power


class Listener(Protocol):
    """Whom a runtime tells. `t_ns` is when a thing was found, if not just now."""

    def on_verdict(self, port: Port, up: bool, t_ns: int | None = None) -> None: ...

    def on_stranger(self, port: Port, port_id: int, t_ns: int | None = None) -> None:
        """The far end of this port's cable is not the one in the plan."""


class Usage(NamedTuple):
    """What a node's detector has used so far."""

    frames: int
    sent_bytes: int
    cpu_ns: int = 0
    """In processes of its own."""
    periodic_sent: int = 0
    periodic_due: int = 0
    """The frames that its timers sent, and those that they owed at their interval."""


class Runtime(Protocol):
    @property
    def armed(self) -> bool:
        """Every end says up."""

    @property
    def due_ns(self) -> int | None:
        """When to call `on_timer`."""

    @property
    def watched(self) -> Mapping[int, Callable[[], None]]:
        """Descriptors of its own, and what to call when each is readable."""

    @property
    def sockets(self) -> Sequence[socket.socket]:
        """Packet sockets of its own, to be closed at the end."""

    def usage(self) -> Usage: ...

    def on_timer(self, now_ns: int) -> None: ...

    def on_frame(self, port: Port, payload: bytes, now_ns: int) -> None: ...

    def on_carrier(self, port: Port, present: bool, now_ns: int) -> None: ...

    def on_power(self, power: Power) -> None: ...

    def restart(self) -> None:
        """Forget everything, as after a reboot. It is called while the power is off."""


def port_stream(seed: int, port: Port) -> Random:
    return Random(f"{seed}/port/{port.id}")
