"""Finds the faults that kept their carrier: a session timed out, and no port's report says why.

One such fault is one outage, however many sessions and ends report it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from ipaddress import ip_address
from math import inf

from testbed.faults.traces.carrier_losses import CarrierLosses
from testbed.faults.traces.events import DUPLICATE_WINDOW_NS, SessionChange
from testbed.faults.traces.names import is_ip_address, is_link_local
from testbed.faults.traces.places import Places
from testbed.faults.traces.record import Outage
from testbed.faults.traces.sessions import HOLD_TIME_NS, NEARBY, Loss, SessionEnd, find_losses

SAME_SILENT_FAULT = "a session's down that another session or end also reported"
LOST_CARRIER = "a session's down that a loss of carrier or a shut explains"
ON_PURPOSE = "a session that was ended on purpose"
NO_TIMEOUT = "a session's down with no timeout at either end"


def add_silent_faults(
    outages: list[Outage],
    reports: Sequence[Outage],
    sessions: Sequence[SessionChange],
    places: Places,
    unused: dict[str, list[int]],
) -> list[Outage]:
    """Add the silent faults to the losses of carrier, which sessions may give a length.

    `outages` are the merged events, in order of onset, and `reports` all that went into them.
    """
    every = find_losses(sessions, places, unused)
    carrier = CarrierLosses(outages, reports, every, places)
    silent = []
    for losses in _both_ends(every, places):
        changes = sorted(report for loss in losses for report in loss.reports)
        if carrier.explain(losses):
            why = LOST_CARRIER
        elif not (why := _why_no_fault(changes)):
            silent.append(carrier.cut_short(_as_fault(losses, changes, places), losses))
            why, changes = SAME_SILENT_FAULT, [c for c in changes if c.line != silent[-1].line]
        unused[why] += (change.line for change in changes)
    return outages + silent


def _why_no_fault(changes: list[SessionChange]) -> str:
    """Why these downs, in order of time, show no silent fault. Empty if they do."""
    # When its hold timer runs out, BGP removes its BFD session, which then reports an order.
    held = {it.node for it in changes if (it.protocol, it.reason) == ("bgp", "timeout")}
    early = {
        it.reason
        for it in changes
        if it.t_ns - changes[0].t_ns <= DUPLICATE_WINDOW_NS
        and not ((it.protocol, it.reason) == ("bfd", "admin") and it.node in held)
    }
    if "admin" in early:
        return ON_PURPOSE
    if "carrier" in early:
        return LOST_CARRIER
    # Some systems give no reason for BFD. Short of an order, one end's timer ended it.
    timed_out = any(
        change.reason in ("timeout", "bfd") or (change.protocol, change.reason) == ("bfd", "other")
        for change in changes
    )
    return "" if timed_out else NO_TIMEOUT


def _as_fault(losses: list[Loss], changes: list[SessionChange], places: Places) -> Outage:
    """The fault, named after an end that has a port, and timed by the first session to return."""
    near = min(losses, key=lambda loss: _rank(loss.end, places))
    node, port, peer, peer_node = near.end
    peer_node = next((loss.end.node for loss in losses if loss is not near), peer_node)
    if port is None and (named := places.named_end(node, port, peer_node)):
        port = named.port
    ended = [(loss.up.t_ns - loss.start_ns, loss.up.protocol) for loss in losses if loss.up]
    duration_ns, ended_by = min(ended, default=(None, changes[0].protocol))
    if ended_by == "bgp" and _bfd_follows(losses):
        ended_by = "bfd"
    by_bfd = any("bfd" in (change.protocol, change.reason) for change in changes)
    line = near.reports[0].line
    return Outage(
        node,
        port or peer,
        changes[0].t_ns,
        duration_ns,
        line,
        "BFD timed out" if by_bfd else "BGP's hold timer expired",
        seen_by="bfd" if by_bfd else "bgp",
        up_unlogged=not ended and any(loss.end_ns < inf for loss in losses),
        also_on=tuple(change.line for change in changes if change.line != line),
        ended_by=ended_by,
        peer_node=peer_node,
    )


def _bfd_follows(losses: list[Loss]) -> bool:
    """Whether BFD came back with the first session, whichever of the two was logged first."""
    ups = [down.up for loss in losses for down in loss.downs if down.up]
    until_ns = min((up.t_ns for up in ups), default=0) + DUPLICATE_WINDOW_NS
    return any(up.protocol == "bfd" and up.t_ns <= until_ns for up in ups)


def _rank(end: SessionEnd, places: Places) -> tuple[object, ...]:
    return not end.on_one_port, places.at(end.node, end.port).rank


def _both_ends(losses: list[Loss], places: Places) -> Iterator[list[Loss]]:
    """Group the losses by event. A link's two ends go together, if it is clear which they are."""
    sure: list[tuple[int, Loss, Loss]] = []
    possible: dict[Loss, list[Loss]] = defaultdict(list)
    for at, one in enumerate(losses):
        protocol = "bgp" if all(down.session[0] == "bgp" for down in one.downs) else "bfd"
        until_ns = min(one.end_ns, one.start_ns + HOLD_TIME_NS)
        for other in losses[at + 1 : at + NEARBY]:
            apart_ns = other.start_ns - one.start_ns
            if apart_ns > DUPLICATE_WINDOW_NS and other.start_ns > until_ns:
                break
            if facing := _face(one.end, other.end, places):
                sure.append((apart_ns, one, other))
            elif facing is None and (
                apart_ns <= DUPLICATE_WINDOW_NS
                or (protocol == "bgp" and abs(one.end_ns - other.end_ns) <= DUPLICATE_WINDOW_NS)
            ):
                possible[one].append(other)
                possible[other].append(one)
    partner: dict[Loss, Loss] = {}
    for _, one, other in sorted(sure, key=lambda found: found[0]):
        if one not in partner and other not in partner:
            partner[one], partner[other] = other, one
    free = {one: [it for it in others if it not in partner] for one, others in possible.items()}
    for one, others in free.items():
        if len(others) == 1 and free[others[0]] == [one]:
            partner[one] = others[0]
    done: set[Loss] = set()
    for one in losses:
        if one not in done:
            done.update(group := [one, partner[one]] if one in partner else [one])
            yield group


def _face(one: SessionEnd, other: SessionEnd, places: Places) -> bool | None:
    """Whether two sessions are each other's ends. None if nothing but their times can tell."""
    ours, theirs = places.at(one.node, one.port), places.at(other.node, other.port)
    if ours.device == theirs.device:
        return False
    if ours.cable and theirs.cable:
        return ours.cable.far == theirs.cable.near
    named = one.neighbour(places), other.neighbour(places)
    if not (
        places.may_lead_to(named[0], theirs.device) and places.may_lead_to(named[1], ours.device)
    ):
        return False
    if places.resolver and places.resolver.ends_between(one.node, other.node) == []:
        return False
    if theirs.device == named[0] or ours.device == named[1] or _adjacent(one.peer, other.peer):
        return True
    # Two devices that lose the same address have lost a third device, and not each other.
    same_peer = one.peer == other.peer and is_ip_address(one.peer) and not is_link_local(one.peer)
    return False if same_peer else None


@lru_cache(maxsize=65_536)
def _adjacent(one: str, other: str) -> bool:
    """Whether two addresses are the pair of a point-to-point subnet, such as a /31 or a /30."""
    try:
        low, high = sorted(int(ip_address(text)) for text in (one, other))
    except ValueError:
        return False
    return high - low == 1 and low % 4 != 3 and not is_link_local(one)
