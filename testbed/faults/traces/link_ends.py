"""Makes one fault of each physical event, whichever ends, names and sessions reported it.

Every command that counts or plays a record's faults goes through `one_fault_each`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain

from testbed.fabric.graph import BACK_END, End, Fabric
from testbed.faults.traces.coincidence import join_by_coincidence
from testbed.faults.traces.mapping import NameResolver
from testbed.faults.traces.merged_record import CABLED_END, MergedRecord
from testbed.faults.traces.names import MANAGEMENT_PORT
from testbed.faults.traces.nic_functions import join_functions, may_repeat_a_port
from testbed.faults.traces.places import Place, Places, nodes_of
from testbed.faults.traces.read import without_garbage_collection
from testbed.faults.traces.record import BY_ONSET, FaultRecord, Outage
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
    reports = sorted((*record.faults, *record.admin_downs), key=BY_ONSET)
    tracks: _Tracks = defaultdict(list)
    outages: list[Outage] = []
    for report in reports:
        place = places.of(report)
        (tracks[place] if report.port or place.cable else outages).append(report)
    tracks = _join_functions(tracks, places, merger)
    outages += _join_cabled_ends(tracks, merger)
    rest, doubtful = list(chain(*tracks.values())), set[int]()
    if not all(place.cable for place in tracks):
        rest, doubtful = join_by_coincidence(rest, places, merger)
    outages = sorted(outages + rest, key=BY_ONSET)
    if record.sessions:
        outages = add_silent_faults(outages, reports, record.sessions, places, merger.lines)
        outages.sort(key=BY_ONSET)
    networks = _other_networks(outages, resolver)
    faults = _real_faults(outages, networks, merger.lines)
    unused = dict(record.unused)
    for why, lines in merger.lines.items():
        if lines:
            unused[why] = sorted([*unused.get(why, ()), *lines])
    shuts = tuple(outage for outage in outages if outage.shut)
    record = replace(record, faults=faults, admin_downs=shuts, unused=unused)
    return MergedRecord(record.from_first_fault(), resolver, doubtful, merger.skews_ns, networks)


def _join_functions(tracks: _Tracks, places: Places, merger: Merger) -> _Tracks:
    """One track for each real port. A name that the cabling has is a real port's."""
    hosts = {
        place.device
        for place, (first, *_) in tracks.items()
        if not place.cable and may_repeat_a_port(first.port or "", first.bus)
    }
    of_hosts: dict[str, list[Track]] = defaultdict(list)
    joined = {}
    for place, track in tracks.items():
        if place.device in hosts:
            of_hosts[place.device].append(track)
        else:
            joined[place] = track
    for of_host in of_hosts.values():
        joined |= {places.of(track[0]): track for track in join_functions(of_host, merger)}
    return joined


def _join_cabled_ends(tracks: _Tracks, merger: Merger) -> list[Outage]:
    """Take the tracks of each cable that both ends report on out of `tracks`, and join them."""
    by_end: dict[End, Place] = {place.cable.near: place for place in tracks if place.cable}
    links = [
        (tracks.pop(near), tracks.pop(far))
        for near in by_end.values()
        if near.cable and (far := by_end.get(near.cable.far)) and near.rank < far.rank
    ]
    merger.compare_clocks(links)
    return [outage for near, far in links for outage in merger.join(near, far, CABLED_END)]


def _other_networks(outages: list[Outage], resolver: NameResolver | None) -> dict[int, str]:
    """The network of each outage that is not on the back end, by its line."""
    if resolver is None:
        return {}
    cables = ((one.line, resolver.cable(one.node, one.port, one.peer_node)) for one in outages)
    return {line: cable.network for line, cable in cables if cable and cable.network != BACK_END}


def _real_faults(
    outages: Iterable[Outage], networks: Mapping[int, str], unused: dict[str, list[int]]
) -> tuple[Outage, ...]:
    faults = []
    for outage in outages:
        if outage.shut:
            continue
        if networks and networks.get(outage.line, "").startswith("management"):
            unused[MANAGEMENT_PORT].append(outage.line)
        else:
            faults.append(outage)
    return tuple(faults)
