"""The interface between a system's module and the log reader: a form, and what it reports."""

import re
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from testbed.faults.traces.events import JobEventKind, Reason, State
from testbed.faults.traces.systems.reasons import reason_of

Protocol = Literal["bfd", "bgp"]
Source = Literal["operator", "device", "linux-switch", "kernel", "job"]
"""What wrote a message.

A `linux-switch` is managed through `eth0`. The `kernel` puts a driver's name where others put the
host's. A `job` need not give a time.
"""


class Link(NamedTuple):
    port: str
    state: State
    cause: str = ""
    bus: str = ""


class Session(NamedTuple):
    protocol: Protocol
    peer: str
    up: bool
    reason: Reason = "other"
    detail: str = ""
    port: str | None = None
    peer_node: str | None = None
    multihop: bool = False


class Started(NamedTuple):
    """A device booted, or a driver made a port, which is then not yet up."""

    port: str | None = None


class Ordered(NamedTuple):
    """Somebody restarted a device, or changed its configuration, which takes ports down."""

    restart: bool
    of_selection: bool = False
    """Whether it concerns only what was last `Selected` on the device."""


class Selected(NamedTuple):
    """Somebody began to configure an interface."""

    port: str | None
    """None for a range or a bundle, which may stand for any of the device's ports."""


class Notification(NamedTuple):
    """A BGP notification. It often has the only account of why a session ended."""

    session: Session


class Job(NamedTuple):
    kind: JobEventKind
    detail: str = ""
    peer: str | None = None
    device: str | None = None


class Suspect(NamedTuple):
    """A line that seems to report a change, but does not say enough to be read."""

    about: Literal["link event", "session change"]
    up: bool
    port: str | None = None
    echo_of: Literal["change", "port", "node"] = "change"
    """What must have been read for the line to be harmless.

    That is the same change; or any down of its port, if it may tell of a state that began long
    before; or any change or start of its node, if it is known to come only beside other reports.
    """


Report = Link | Session | Started | Ordered | Selected | Notification | Job | Suspect | str
"""A string is the reason why a known message reports no change."""
Fields = Mapping[str, str]
"""The named groups that took part in a match."""

NO_CHANGE = "not a link event"
HANDSHAKE = "a step of a session that is not up"
ENABLED = "a port was enabled, which is not yet an up"


class Form(NamedTuple):
    """One wording of a message. What stands before the match is the line's header.

    The groups `node` and `time` are for a message that gives its own host or time, and `bundle`
    for one that names the bundle that its port is in.
    """

    keyword: str
    """A substring of every such line, with no digit. It is quicker to find than the pattern."""
    pattern: re.Pattern[str]
    read: Callable[[Fields], Report]


_PLACEHOLDERS = {
    "<PORT>": r"(?P<port>\w[\w/:.-]{0,62}\w)",
    "<NETDEV>": r"(?<![^\s\](])(?P<port>(?=[\w.-]{1,14}\d)[A-Za-z][\w.-]{1,14})",
    "<BOND>": r"(?:(?<![^\s\]])(?!kernel:)(?P<bundle>[\w.-]{1,15}): )?",
    "<UPDOWN>": r"(?P<state>(?i:up|down))\b",
    "<FROMTO>": r"(?P<old>[\w-]{1,16})(?: to | ?-> ?)(?P<state>[\w-]{1,16})",
    "<PEER>": r"\*?(?P<peer>[\w:][\w:./-]{0,62}(?:\w|::))(?:%<PEERPORT>)?",
    "<PEERPORT>": r"(?P<peer_port>\w[\w/:.-]{0,62}\w)",
    "<DETAIL>": r"(?P<detail>.{0,200})",
    "<ANY>": r".{0,300}?",
}
_UP = ("up", "active", "established")
_INTERFACE = re.compile(r"(?![0-9A-Fa-f]{0,4}:)[A-Za-z]\S{1,62}")


def form(keyword: str, pattern: str, read: Callable[[Fields], Report]) -> Form:
    for name, expansion in _PLACEHOLDERS.items():
        pattern = pattern.replace(name, expansion)
    return Form(keyword, re.compile(pattern), read)


def link(keyword: str, pattern: str, state: State | None = None) -> Form:
    """A port's change, with the groups `port` and `state`, and perhaps `admin`, `cause`, `bus`."""
    return form(keyword, pattern, lambda fields: read_link(fields, state))


def read_link(fields: Fields, state: State | None = None) -> Link:
    if state is None:
        down: State = "admin" if "admin" in fields else "down"
        state = "up" if fields["state"].lower() in _UP else down
    return Link(fields["port"], state, fields.get("cause", "").strip(), fields.get("bus", ""))


def rdma_port(fields: Fields) -> str:
    """The name of an RDMA device's port: `mlx5_0` for the first, and then `mlx5_0/2`."""
    number = fields["number"]
    return fields["port"] if number == "1" else f"{fields['port']}/{number}"


def session(protocol: Protocol, keyword: str, pattern: str, state: str = "down") -> Form:
    """A session's change, with the group `peer`.

    It may have the states `old` and `state`, and `detail`, `port` and `peer_node`.
    """
    return form(keyword, pattern, lambda fields: read_session(protocol, {"state": state, **fields}))


def read_session(protocol: Protocol, fields: Fields) -> Session | str:
    old, new = fields.get("old", "up").lower(), fields["state"].lower()
    up = new in ("up", "established")
    if not up and old not in ("up", "established"):
        return HANDSHAKE
    detail = "" if up else " ".join(fields.get("detail", "").split()).strip(" ,.-")
    reason = "admin" if new.startswith("adm") else reason_of(protocol, detail)
    peer, port = fields["peer"], fields.get("port") or fields.get("peer_port")
    if _INTERFACE.fullmatch(peer):  # an unnumbered session is named after its interface
        port = port or peer
    return Session(protocol, peer, up, reason, detail, port, fields.get("peer_node"))


def notification(keyword: str, pattern: str) -> Form:
    """A BGP notification, with the groups `peer`, `way` (sent or received) and `detail`."""

    def read(fields: Fields) -> Report:
        detail = f"{fields['way'].lower()} {fields['detail']}"
        down = read_session("bgp", {**fields, "state": "down", "detail": detail})
        return Notification(down) if isinstance(down, Session) else down

    return form(keyword, pattern, read)


def job(keyword: str, pattern: str, kind: JobEventKind) -> Form:
    """A job's event, with the group `detail`."""
    return form(keyword, pattern, lambda fields: Job(kind, fields["detail"].strip()))


def ignored(keyword: str, pattern: str, why: str = NO_CHANGE) -> Form:
    """A message that looks like a change, and is known not to be one."""
    return form(keyword, pattern, lambda _: why)
