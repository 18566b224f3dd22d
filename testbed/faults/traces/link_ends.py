"""Makes one fault of each physical event, whichever ends, names and sessions reported it.

Every command that counts or plays a record's faults goes through `one_fault_each`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter

from testbed.fabric.graph import BACK_END, End, Fabric
from testbed.faults.traces.coincidence import join_by_coincidence
from testbed.faults.traces.mapping import NameResolver
from testbed.faults.traces.merged_record import CABLED_END, MergedRecord
from testbed.faults.traces.names import MANAGEMENT_PORT
from testbed.faults.traces.nic_functions import join_functions, may_repeat_a_port
from testbed.faults.traces.places import Place, Places, nodes_of
from testbed.faults.traces.read import without_garbage_collection
from testbed.faults.traces.record import FaultRecord, Outage, in_order
from testbed.faults.traces.same_link import Merger, Track
from testbed.faults.traces.silent import add_silent_faults

_Tracks = dict[Place, Track]


@without_garbage_collection()
def one_fault_each(
    record: FaultRecord, fabric: Fabric | None, names: Mapping[str, str] | None = None
) -> MergedRecord:
    """Merge a record's reports, by the fabric's cabling if there is one, and else by coincidence.

    `names` gives the fabric's name for a node or a port of the record, where the two differ.
    """
    resolver = NameResolver(fabric, names, nodes_of(record)) if fabric else None
    places, merger = Places(record, resolver), Merger(record.epoch_ns)
    reports = in_order(record.faults + record.admin_downs) if record.admin_downs else record.faults
    outages = _join_functions(reports, places, merger)
    settled, outages = _join_cabled_ends(outages, places, merger)
    outages, doubtful = join_by_coincidence(outages, places, merger)
    outages = in_order(settled + outages) if settled else outages
    if record.sessions:
        outages = add_silent_faults(outages, reports, record.sessions, places, merger.lines)
        outages = in_order(outages)
    networks = _other_networks(outages, resolver)
    faults = _real_faults(outages, networks, merger.lines)
    unused = dict(record.unused)
    for why, lines in merger.lines.items():
        if lines:
            unused[why] = sorted([*unused.get(why, ()), *lines])
    shuts = tuple(outage for outage in outages if outage.shut)
    record = replace(record, faults=faults, admin_downs=shuts, unused=unused)
    return MergedRecord(record.from_first_fault(), resolver, doubtful, merger.skews_ns, networks)


def _join_functions(reports: Sequence[Outage], places: Places, merger: Merger) -> list[Outage]:
    """Join each real port's several names. A name that the cabling has is a real port's."""
    names = set(map(attrgetter("port", "bus"), reports))
    if not (
        repeats := {(port, bus) for port, bus in names if port and may_repeat_a_port(port, bus)}
    ):
        return list(reports)
    found = {places.of(report) for report in reports if (report.port, report.bus) in repeats}
    hosts: dict[str, _Tracks] = {place.device: defaultdict(list) for place in found}
    outages = []
    for report in reports:
        if report.port and (place := places.of(report)).device in hosts:
            hosts[place.device][place].append(report)
        else:
            outages.append(report)
    for _, tracks in sorted(hosts.items()):
        cabled = {track[0].port for place, track in tracks.items() if place.cable}
        outages += chain(*join_functions(list(tracks.values()), cabled, merger))
    return in_order(outages)


def _join_cabled_ends(
    outages: list[Outage], places: Places, merger: Merger
) -> tuple[list[Outage], list[Outage]]:
    """The outages that need no more merging, and the rest, which only coincidence can merge."""
    if places.resolver is None:
        return [it for it in outages if not it.port], [it for it in outages if it.port]
    settled: list[Outage] = []
    tracks: _Tracks = defaultdict(list)
    for outage in outages:
        place = places.of(outage)
        (tracks[place] if outage.port or place.cable else settled).append(outage)
    by_end: dict[End, Place] = {place.cable.near: place for place in tracks if place.cable}
    links = [
        (tracks.pop(near), tracks.pop(far))
        for near in by_end.values()
        if near.cable and (far := by_end.get(near.cable.far)) and near.rank < far.rank
    ]
    merger.compare_clocks(links)
    for near_track, far_track in links:
        settled += merger.join(near_track, far_track, CABLED_END)
    return settled, in_order(chain(*tracks.values()))


def _other_networks(outages: list[Outage], resolver: NameResolver | None) -> dict[int, str]:
    """The network of each outage that is not on the back end, by its line."""
    if resolver is None or not resolver.has_other_networks:
        return {}
    cables = ((one.line, resolver.cable(one.node, one.port, one.peer_node)) for one in outages)
    return {line: cable.network for line, cable in cables if cable and cable.network != BACK_END}


def _real_faults(
    outages: Iterable[Outage], networks: Mapping[int, str], unused: dict[str, list[int]]
) -> tuple[Outage, ...]:
    managing = {line for line, network in networks.items() if network.startswith("management")}
    faults = [outage for outage in outages if not outage.shut]
    if managing:
        unused[MANAGEMENT_PORT] += (fault.line for fault in faults if fault.line in managing)
        faults = [fault for fault in faults if fault.line not in managing]
    return tuple(faults)
