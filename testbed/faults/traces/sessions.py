"""Turns BFD and BGP sessions' changes into losses: all that went down at one end of a link."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from operator import attrgetter
from typing import NamedTuple

from testbed.fabric.spellings import port_key
from testbed.faults.traces.events import DUPLICATE_WINDOW_NS, SessionChange
from testbed.faults.traces.names import (
    is_bundle_or_vlan,
    is_ip_address,
    is_junos_port,
    is_link_local,
    why_ignored,
)
from testbed.faults.traces.places import Places
from testbed.spec.units import S

NOT_ONE_HOP = "about a session that does not run over one fabric link"
HOLD_TIME_NS = 180 * S
"""The longest of the usual hold times of BGP."""
NEARBY = 64
"""How many outages or losses, on either side in time, are compared with each loss."""

_BFD_NS = 10 * S
_SUBINTERFACE = re.compile(r"\.\d+$")


class SessionEnd(NamedTuple):
    """Where a session runs, as one device sees it."""

    node: str
    port: str | None
    """A physical port, or a bundle or a VLAN. None if no line names one."""
    peer: str
    peer_node: str | None

    @property
    def on_one_port(self) -> bool:
        return self.port is not None and not is_bundle_or_vlan(self.port)

    def neighbour(self, places: Places) -> str | None:
        named = places.device(self.peer_node) if self.peer_node else None
        return places.at(self.node, self.port).neighbour or named


class Down(NamedTuple):
    """One session's time down."""

    reports: list[SessionChange]
    """The lines that say that it went down. The first has the time."""
    up: SessionChange | None
    up_unlogged: bool = False

    @property
    def start_ns(self) -> int:
        return self.reports[0].t_ns

    @property
    def session(self) -> tuple[str, str, str | None]:
        return self.reports[0].protocol, self.reports[0].peer, self.reports[0].port


@dataclass(eq=False)
class Loss:
    """The sessions of one end that were down together. It ends when the first comes back."""

    end: SessionEnd
    start_ns: int
    downs: list[Down] = field(default_factory=list)
    up: SessionChange | None = None

    @property
    def end_ns(self) -> float:
        """When it ended. If its up was not logged, it is known to last only for an instant."""
        if self.up:
            return self.up.t_ns
        return self.start_ns if any(down.up_unlogged for down in self.downs) else inf

    @property
    def reports(self) -> list[SessionChange]:
        return [report for down in self.downs for report in down.reports]

    @property
    def notice_ns(self) -> int:
        """The longest that its first session may have taken to notice a dead link."""
        first = self.downs[0].reports[0]
        return HOLD_TIME_NS if (first.protocol, first.reason) == ("bgp", "timeout") else _BFD_NS

    def add(self, down: Down) -> None:
        self.downs.append(down)
        if down.up and (self.up is None or down.up.t_ns < self.up.t_ns):
            self.up = down.up


def find_losses(
    changes: Sequence[SessionChange], places: Places, unused: dict[str, list[int]]
) -> list[Loss]:
    """Every loss, in order of onset. Lines that belong to none are added to `unused`."""
    by_peer = _by_peer(changes, places)
    logs_ups = {(one.node, one.protocol) for one in changes if one.up}
    by_end: dict[object, tuple[SessionEnd, list[Down]]] = {}
    for key, of_peer in by_peer.items():
        if (end := _locate(of_peer, places)) is None:
            unused[NOT_ONE_HOP] += (change.line for change in of_peer)
            continue
        place = places.at(end.node, end.port) if end.port else key
        known, downs = by_end.get(place, (end, []))
        for protocol in ("bfd", "bgp"):
            of_session = [change for change in of_peer if change.protocol == protocol]
            downs += _downs(of_session, (end.node, protocol) in logs_ups, unused)
        by_end[place] = known._replace(peer_node=known.peer_node or end.peer_node), downs
    by_device: dict[str, list[Loss]] = defaultdict(list)
    for end, downs in by_end.values():
        by_device[places.device(end.node)] += _together(end, downs)
    losses = (loss for of_device in by_device.values() for loss in _one_each(of_device, places))
    return sorted(losses, key=attrgetter("start_ns"))


def _by_peer(changes: Sequence[SessionChange], places: Places) -> dict[object, list[SessionChange]]:
    """A line with no port takes the peer's, unless the same address is a peer on several ports."""
    keys = [(places.device(one.node), one.peer.lower()) for one in changes]
    ports: dict[tuple[str, str], set[str]] = defaultdict(set)
    for key, change in zip(keys, changes, strict=True):
        if change.port:
            ports[key].add(port_key(change.port))
    by_peer: dict[object, list[SessionChange]] = defaultdict(list)
    for key, change in zip(keys, changes, strict=True):
        port = port_key(change.port) if change.port and len(ports[key]) > 1 else ""
        by_peer[key, port].append(change)
    return by_peer


def _one_each(losses: list[Loss], places: Places) -> Iterator[Loss]:
    """Add each of a device's losses that names no port to another that may be on its link.

    A link often has a session for each address family, and only BFD's lines may name the port.
    """
    losses.sort(key=attrgetter("start_ns"))
    taken: set[Loss] = set()
    for at, loss in reversed(list(enumerate(losses))):
        if loss.end.port is None:
            others = (
                other
                for other in losses[max(0, at - NEARBY) : at + NEARBY]
                if other is not loss
                and other not in taken
                and _may_share_a_link(loss, other, places)
            )
            nearest = min(others, default=None, key=lambda it: abs(it.start_ns - loss.start_ns))
            if nearest:
                for down in loss.downs:
                    nearest.add(down)
                nearest.downs.sort(key=attrgetter("start_ns"))
                nearest.start_ns = nearest.downs[0].start_ns
                taken.add(loss)
    return (loss for loss in losses if loss not in taken)


def _may_share_a_link(unplaced: Loss, other: Loss, places: Places) -> bool:
    apart_ns = abs(unplaced.start_ns - other.start_ns)
    overlap = max(unplaced.start_ns, other.start_ns) < min(unplaced.end_ns, other.end_ns)
    if apart_ns > DUPLICATE_WINDOW_NS and not (overlap and apart_ns <= unplaced.notice_ns):
        return False
    ours, theirs = unplaced.end.neighbour(places), other.end.neighbour(places)
    if ours and theirs and ours != theirs:
        return False
    if _runs_over(unplaced, other):
        return True
    # A link has one peer of each family. Another is at the end of another link.
    peers = {down.session[1] for down in (*unplaced.downs, *other.downs)}
    repeats = {down.session for down in unplaced.downs} & {down.session for down in other.downs}
    return not repeats and len(set(map(_family, peers))) == len(peers)


def _runs_over(unplaced: Loss, other: Loss) -> bool:
    """Whether a hold timer ran out while BFD had a port down, as an overlay's session does."""
    return (
        unplaced.notice_ns == HOLD_TIME_NS
        and other.end.port is not None
        and other.downs[0].session[0] == "bfd"
        and unplaced.start_ns - other.start_ns > DUPLICATE_WINDOW_NS
        and other.end_ns <= unplaced.end_ns <= other.end_ns + HOLD_TIME_NS
    )


def _family(peer: str) -> str:
    if not is_ip_address(peer):
        return "other"
    return "link-local" if is_link_local(peer) else "IPv6" if ":" in peer else "IPv4"


def _locate(of_peer: list[SessionChange], places: Places) -> SessionEnd | None:
    """Where the sessions with one peer run, from all their lines. None if not over one link."""
    node, peer = of_peer[0].node, of_peer[0].peer
    port = next((one.port for one in of_peer if one.port), None)
    peer_node = next((one.peer_node for one in of_peer if one.peer_node), None)
    if any(one.multihop for one in of_peer):
        return None
    if port:
        port = _SUBINTERFACE.sub("", port)
        if why_ignored(port) and not is_bundle_or_vlan(port):
            return None
    elif places.resolver and peer_node and places.resolver.ends_between(node, peer_node) == []:
        return None
    return SessionEnd(node, port, peer, peer_node)


def _downs(
    changes: Iterable[SessionChange], logs_ups: bool, unused: dict[str, list[int]]
) -> Iterator[Down]:
    reports: list[SessionChange] = []
    repeated = False
    for change in changes:
        if change.up and reports:
            yield Down(reports, change)
            reports = []
        elif change.up:
            unused["a session's up with no down before it"].append(change.line)
        elif not reports or change.t_ns - reports[0].t_ns <= DUPLICATE_WINDOW_NS:
            reports.append(change)
        elif logs_ups or change.reason != reports[0].reason:
            unused["the session was already down"].append(change.line)
        else:
            yield Down(reports, None, up_unlogged=True)
            reports, repeated = [change], True
    if reports:
        leaves_ups_out = not logs_ups and is_junos_port(reports[0].port)
        yield Down(reports, None, repeated or leaves_ups_out)


def _together(end: SessionEnd, downs: list[Down]) -> Iterator[Loss]:
    loss: Loss | None = None
    sessions: set[object] = set()
    for down in sorted(downs, key=attrgetter("start_ns")):
        if (
            loss is None
            or down.session in sessions
            or down.start_ns > max(loss.end_ns, loss.start_ns + DUPLICATE_WINDOW_NS)
        ):
            if loss:
                yield loss
            loss, sessions = Loss(end, down.start_ns), set()
        loss.add(down)
        sessions.add(down.session)
    if loss:
        yield loss
