"""The interface between a system's module and the log reader: a form, and what it reports."""

import re
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from testbed.faults.traces.events import JobEventKind, Reason, State
from testbed.faults.traces.systems.reasons import reason_of


class Link(NamedTuple):
    port: str
    state: State
    cause: str = ""
    bus: str = ""


class Session(NamedTuple):
    protocol: Literal["bfd", "bgp"]
    peer: str
    up: bool
    reason: Reason = "other"
    detail: str = ""
    port: str | None = None
    peer_node: str | None = None


class Job(NamedTuple):
    kind: JobEventKind
    detail: str = ""
    peer: str | None = None
    device: str | None = None


Report = Link | Session | Job | str
"""A string is the reason why a known message reports no change."""
Fields = Mapping[str, str]
"""The named groups that took part in a match."""

NO_CHANGE = "not a link event"
HANDSHAKE = "a step of a session that is not up"


class Form(NamedTuple):
    """One wording of a message. What stands before the match is the line's header.

    The groups `node` and `time` are for a message that gives its own host or time.
    """

    keyword: str
    """A substring of every such line, which is much quicker to search for than the pattern."""
    pattern: re.Pattern[str]
    read: Callable[[Fields], Report]
    from_kernel: bool


_PLACEHOLDERS = {
    "<PORT>": r"(?P<port>\w[\w/:.-]{0,62}\w)",
    "<NETDEV>": r"(?P<port>(?=[\w.-]{1,14}\d|[\w.-]\d)[A-Za-z][\w.-]{1,14})",
    "<UPDOWN>": r"(?P<state>(?i:up|down))\b",
    "<PEER>": r"(?P<peer>[\w:][\w:./-]{0,62}[\w:])",
    "<DETAIL>": r"(?P<detail>.{0,200})",
    "<ANY>": r".{0,300}?",
}


def form(
    keyword: str, pattern: str, read: Callable[[Fields], Report], *, kernel: bool = False
) -> Form:
    for name, expansion in _PLACEHOLDERS.items():
        pattern = pattern.replace(name, expansion)
    return Form(keyword, re.compile(pattern), read, kernel)


def link(keyword: str, pattern: str, state: State | None = None, *, kernel: bool = False) -> Form:
    """A port's change, with the groups `port` and `state`, and perhaps `admin` and `cause`."""
    return form(keyword, pattern, lambda fields: read_link(fields, state), kernel=kernel)


def read_link(fields: Fields, state: State | None = None) -> Link:
    if state is None:
        down: State = "admin" if "admin" in fields else "down"
        state = "up" if fields["state"].lower() in ("up", "active") else down
    return Link(fields["port"], state, fields.get("cause", "").strip(), fields.get("bus", ""))


def session(protocol: Literal["bfd", "bgp"], keyword: str, pattern: str) -> Form:
    """A session's change, with the group `peer`.

    It may have `old` and `state`, `detail`, `port` and `peer_node`. With no `state` it is a down.
    """
    return form(keyword, pattern, lambda fields: read_session(protocol, fields))


def read_session(protocol: Literal["bfd", "bgp"], fields: Fields) -> Session | str:
    old, new = fields.get("old", "up").lower(), fields.get("state", "down").lower()
    up = new in ("up", "established")
    if not up and old not in ("up", "established"):
        return HANDSHAKE
    detail = "" if up else fields.get("detail", "").strip(" ,.-")
    reason = "other" if up else "admin" if "admin" in new else reason_of(protocol, detail)
    peer, port, peer_node = fields["peer"], fields.get("port"), fields.get("peer_node")
    return Session(protocol, peer, up, reason, detail, port, peer_node)


def job(keyword: str, pattern: str, kind: JobEventKind) -> Form:
    """A job's event, with the group `detail`."""
    return form(keyword, pattern, lambda fields: Job(kind, fields["detail"].strip()))


def ignored(keyword: str, pattern: str, why: str = NO_CHANGE) -> Form:
    """A message that looks like a change, and is known not to be one."""
    return form(keyword, pattern, lambda _: why)
