"""What a line of a log can report, in the same terms for every system that writes one."""

from typing import Literal, NamedTuple

from testbed.spec.units import S

DUPLICATE_WINDOW_NS = 2 * S
"""How long after one layer or one end of a link reports a change another may repeat it."""
BY_COMMAND = "a command"
"""The cause of a shut that only the record of a command shows."""

State = Literal["up", "down", "admin"]
Reason = Literal["timeout", "peer", "carrier", "bfd", "admin", "other"]
"""Why a session ended: its own timer, its peer's word, its port, its BFD session, or an order."""
JobEventKind = Literal[
    "retry-exceeded",
    "completion-error",
    "watchdog",
    "failed",
    "finished",
    "cancelled",
    "port-error",
    "port-active",
]
"""The last two are NCCL's port events with no time or no device. Others are a `StateChange`."""
Timing = Literal["exact", "by", "after", "unknown"]


class StateChange(NamedTuple):
    """One line's report that a port went down, came up or was shut."""

    t_ns: int
    line: int
    node: str
    port: str | None
    state: State
    cause: str = ""
    format_id: int = 0
    """Which message reported it. One change is often logged in several."""
    category: str = ""
    bus: str = ""
    """The PCI address of a NIC's function, such as `0000:18:00.0`, if the line gives it."""


class SessionChange(NamedTuple):
    """One line's report that a BFD or BGP session went down or came up."""

    t_ns: int
    line: int
    node: str
    protocol: Literal["bfd", "bgp"]
    peer: str
    """The neighbour as the line names it: an address, or an unnumbered session's interface."""
    up: bool
    reason: Reason = "other"
    detail: str = ""
    """The line's own words for the reason."""
    port: str | None = None
    peer_node: str | None = None
    multihop: bool = False


class JobEvent(NamedTuple):
    """One line's report from a training job or its scheduler."""

    t_ns: int
    line: int
    node: str
    kind: JobEventKind
    detail: str = ""
    peer: str | None = None
    """The address that a failed completion names."""
    device: str | None = None
    """The RDMA device that the line names."""
    timing: Timing = "exact"
    """What `t_ns` is, since many lines of a job's log have no time of their own.

    With `by` it is the time of the next line that has one. With `after` no such line follows, and
    it is the time of the last. With `unknown` the file has no times, and it is the record's end.
    """
    window_ns: int | None = None
    """With `by`, how long before `t_ns` the previous line with a time was, if there is one."""
