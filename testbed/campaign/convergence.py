"""Judges how a lab's routing daemons stand before a trial, and says what is wrong with them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from testbed import journal
from testbed.analysis.network.routed.outages import outages_to
from testbed.analysis.network.routed.plane import Plane
from testbed.campaign.plan import Plan
from testbed.detect.machine import Detector
from testbed.errors import InputError, MachineError, printable
from testbed.fabric.addresses import dotted
from testbed.fabric.routes import Router
from testbed.text.wording import first_few

_START_WITHIN_S = 120
_MOST_NAMED = 6


def ready_within_s(detector: Detector) -> float:
    """How long a lab's programs may take to be ready."""
    daemons = detector.daemons if detector.owns_routes else None
    return _START_WITHIN_S + (daemons.converge_ns / 1e9 if daemons else 0)


def check_lines(events: list[journal.Event]) -> journal.Routing:
    """Refuse the configurations if FRR has rejected a line."""
    routing = next(event for event in events if isinstance(event, journal.Routing))
    by_place = {message.partition(": ")[0]: message for message in reversed(routing.rejected)}
    if rejected := list(by_place.values())[::-1]:
        raise InputError(_some(rejected, "\n"))
    return routing


def check(plan: Plan, header: journal.Trial, events: list[journal.Event]) -> journal.Trial:
    """Raise unless the fabric has converged. Returns the header with the sessions' own bound."""
    routing, plane = check_lines(events), Plane(header)
    for event in events:
        if isinstance(event, journal.Forwarding) and event.t_ns <= routing.t_ns:
            plane.on_routes(event)
    faults = []
    if unreachable := list(_unreachable(plan, header, plane)):
        faults.append(f"Pairs that cannot reach each other: {_some(unreachable)}")
    if routing.sessions_down:
        faults.append(f"Sessions that are down: {_some(routing.sessions_down)}")
    if idle := _idle_links(routing, plane):
        advice = "peer over the port itself, or shut it down"
        faults.append(
            f"Links between routers with no session and no route: {_some(idle)}; {advice}"
        )
    if unreachable and len(faults) == 1:
        faults.append("No session is down, so look at what is announced and filtered")
    configs = plan.detectors[header.detector].configs
    if faults and (hints := [*routing.hints, *(configs.notes if configs else ())]):
        faults.append(f"Note that {_some(hints)}")
    if not (faults or routing.settled):
        faults.append("Its routes were still changing; a longer converge_within may help")
    if faults:
        message = f"the fabric did not converge under {header.detector}. {'. '.join(faults)}"
        raise MachineError(printable(message))
    return replace(header, detect_bound_ns=routing.bound_ns) if configs else header


def _idle_links(routing: journal.Routing, plane: Plane) -> list[str]:
    """Results on a fabric that lacks these links would not be those of the one that was cabled."""
    exits = (its for trace in plane.traces().values() for its in trace.exits.values())
    excused = {it.link for its in exits for it in its}.union(routing.shut_down)
    bare = (link for link in routing.without_sessions if link not in excused)
    return [link for link in bare if set(routing.routers).issuperset(plane.cabling.ends[link])]


def _unreachable(plan: Plan, header: journal.Trial, plane: Plane) -> Iterator[str]:
    """The pairs that the cabling joins and the routes do not, by what is wrong.

    A host's address over all its rails is needed only by jobs that use hosts' names.
    """
    fabric = plan.fabric_under(header.detector)
    router, pairs = Router(fabric), defaultdict(list)
    by_name = any(job.settings.uses_host_names for job in plan.jobs)
    for address in router.addresses:
        owner, rail = router.addresses.holder(address)
        sources = [
            host
            for host in (fabric.hosts if rail is not None or by_name else ())
            if host != owner and (rail or 0) < fabric.rails_of(host)
            if router.hops(host, owner, rail, frozenset())
        ]
        causes = {it.source: it.cause for it in outages_to(plane, address, sources)}
        for host in sources:
            nic = plane.cabling.nics.get((host, -1 if rail is None else rail))
            if nic and any(it.link not in nic for it in plane.trace(address).exits[host]):
                causes.setdefault(host, f"{host} sends by another NIC, and the job is pinned")
        for host, cause in causes.items():
            pairs[owner, address, cause].append(host)
    for (owner, address, cause), hosts in pairs.items():
        yield f"{_some(hosts, ', ')} to {owner} at {dotted(address)} ({cause})"


def _some(items: list[str], between: str = "; ") -> str:
    return first_few(items, _MOST_NAMED, between)
