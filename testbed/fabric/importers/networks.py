"""Assigns each switch of a cabling file to the back end, or to another network."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median_high, mode

from testbed.fabric.compute_hosts import gpu_hosts, is_named_for_gpus, is_service
from testbed.fabric.graph import BACK_END, Cabling, End
from testbed.fabric.hostlist import natural_key
from testbed.fabric.importers.back_end import Cut, Part, outside_back_end
from testbed.fabric.importers.network_names import (
    FRONT_END,
    are_storage,
    hinted_network,
    numbered_name,
    unused_name,
)
from testbed.fabric.rails import majority
from testbed.fabric.reachability import components, numbered_components


def other_networks(
    cables: Iterable[Cabling],
    classes: Mapping[str, str],
    labels: Mapping[str, Mapping[str, str]],
    stated: Mapping[str, str],
) -> dict[str, str]:
    """The network of each switch that is not in the back end. `stated` is never overruled."""
    cluster = _Cluster(
        cables, {name for name in classes if classes[name] == "host"}, labels, stated
    )
    found = {switch: name for switch, name in cluster.stated.items() if name != BACK_END}
    for cut in Cut:
        outside = outside_back_end(list(cluster.parts(cut, without=found)), cut)
        groups = [group for alike in outside for group in _by_use(alike)]
        groups.sort(key=lambda group: (group[0].hint in (None, BACK_END), _has_storage(group)))
        for group in groups:
            name = group[0].hint
            if name in (None, BACK_END):
                own_hosts = [host for part in group for host in part.other_hosts]
                name = unused_name(group[0].speed_bps, own_hosts, set(found.values()))
            found |= {leaf: name or FRONT_END for part in group for leaf in part.leaves}
    return cluster.with_remaining_switches(found)


def _by_use(alike: Sequence[Part]) -> list[list[Part]]:
    """Split like parts into those whose servers are all storage, and the rest."""
    storage = [part for part in alike if are_storage(part.other_hosts)]
    rest = [part for part in alike if not are_storage(part.other_hosts)]
    return [group for group in (rest, storage) if group]


def _has_storage(group: Sequence[Part]) -> bool:
    return are_storage([host for part in group for host in part.other_hosts])


def _may_have_gpus(host: str, ports: int) -> bool:
    return is_named_for_gpus(host) or (ports >= 4 and not (is_service(host) or are_storage([host])))


def _series(names: Iterable[str]) -> str:
    """The commonest of these names, with `#` for each number."""
    return mode(sorted(re.sub(r"\d+", "#", name) for name in names))


class _Cluster:
    def __init__(
        self,
        cables: Iterable[Cabling],
        hosts: set[str],
        labels: Mapping[str, Mapping[str, str]],
        stated: Mapping[str, str],
    ) -> None:
        trunks: dict[str, dict[str, None]] = defaultdict(dict)
        self._access: dict[str, list[tuple[str, int]]] = defaultdict(list)
        self._host_ports: dict[str, list[End]] = defaultdict(list)
        leaves_of = defaultdict(list)
        for a, b, speed in cables:
            for (near, _), far_end in ((a, b), (b, a)):
                far = far_end.node
                if near in hosts:
                    continue
                if far in hosts:
                    trunks.setdefault(near, {})
                    self._access[near].append((far, speed))
                    self._host_ports[near].append(far_end)
                    leaves_of[far].append(near)
                else:
                    trunks[near][far] = None
        self._trunks = {
            switch: sorted(trunks[switch], key=natural_key)
            for switch in sorted(trunks, key=natural_key)
        }
        self._gpus = set(gpu_hosts(leaves_of))
        self._leaves = {leaf for host in self._gpus for leaf in leaves_of[host]}
        self._hints = {switch: hinted_network(switch, labels[switch]) for switch in self._trunks}
        self.stated = {switch: stated[switch] for switch in self._trunks if switch in stated}

    def parts(self, cut: Cut, without: Mapping[str, str]) -> Iterator[Part]:
        """The parts that GPU hosts are cabled to, once these cables and switches are set aside."""

        def is_kept(a: str, b: str) -> bool:
            if cut is Cut.ABOVE_SPINES:
                return a in self._leaves or b in self._leaves
            return cut is Cut.NOTHING

        graph = {
            switch: [other for other in others if is_kept(switch, other)]
            for switch, others in self._trunks.items()
            if switch not in without
        }
        for switches in components(graph):
            if leaves := [switch for switch in switches if switch in self._leaves]:
                yield self._part(switches, leaves)

    def _part(self, switches: list[str], leaves: list[str]) -> Part:
        cables = [cable for switch in switches for cable in self._access[switch]]
        ports = Counter(host for host, _ in cables if host in self._gpus)
        usual = ports.total() / len(ports)
        speeds = [speed for host, speed in cables if speed and host in self._gpus]
        inside = set(leaves)
        ends = (end for leaf in leaves for end in self._host_ports[leaf] if end.node in self._gpus)
        return Part(
            leaves=leaves,
            ports=Counter({host: n for host, n in ports.items() if 2 * n > usual}),  # no strays
            other_hosts=Counter(host for host, _ in cables if host not in self._gpus),
            speed_bps=median_high(speeds) if speeds else None,
            has_spines=len(switches) > len(leaves),
            has_peer_links=any(not inside.isdisjoint(self._trunks[leaf]) for leaf in leaves),
            hint=self._hint(leaves) or self._hint(switches),
            series=(_series(leaves), _series(end.port for end in ends)),
            is_chosen=any(switch in self.stated for switch in switches),
        )

    def _hint(self, switches: Iterable[str]) -> str | None:
        return majority([self._hints[switch] for switch in switches])

    def with_remaining_switches(self, outside: Mapping[str, str]) -> dict[str, str]:
        """Add the switches that no GPU host is cabled to, and keep what the back end needs."""
        placed = dict.fromkeys(self._leaves, BACK_END) | dict(outside) | self.stated
        network = self._spread({s: placed[s] for s in self._trunks if s in placed})
        back = {switch for switch, name in network.items() if name == BACK_END}
        for _ in range(2):  # shared spines, and then shared cores
            back |= self._needed(back, [s for s in network if s not in back and s not in placed])
        found = {switch: name for switch, name in network.items() if switch not in back}
        return found | self._detached(network, back)

    def _spread(self, placed: Mapping[str, str]) -> dict[str, str]:
        """Give each switch the network of the nearest placed one. The back end loses a tie."""
        network = dict(sorted(placed.items(), key=lambda item: item[1] == BACK_END))
        frontier = list(network)
        for switch in frontier:
            for other in self._trunks[switch]:
                if other not in network:
                    network[other] = network[switch]
                    frontier.append(other)
        return network

    def _needed(self, back: set[str], shared: Iterable[str]) -> set[str]:
        """The shared switches that are spines to the back end, or that join its separate hosts."""
        piece_of = numbered_components({switch: self._trunks[switch] for switch in back})
        hosts: dict[int, set[str]] = defaultdict(set)
        for switch, piece in piece_of.items():
            hosts[piece].update(host for host, _ in self._access[switch])

        def is_needed(switch: str) -> bool:
            below = [other for other in self._trunks[switch] if other in back]
            pieces = [hosts[piece] for piece in {piece_of[other] for other in below}]
            widest = max(pieces, key=len, default=set())
            joins_hosts = any(piece and piece.isdisjoint(widest) for piece in pieces)
            return joins_hosts or len(self._leaves.intersection(below)) > 1

        return set(filter(is_needed, shared))

    def _detached(self, network: Mapping[str, str], back: set[str]) -> dict[str, str]:
        """The networks that no GPU host is on, such as the one behind a storage cluster."""
        in_back = {host for switch in back for host, _ in self._access[switch]}
        elsewhere = {h for s in network if s not in back for h, _ in self._access[s]} - in_back
        back_hint, found = self._hint(back), dict[str, str]()
        for switches in components({s: self._trunks[s] for s in self._trunks if s not in network}):
            hosts = Counter(host for switch in switches for host, _ in self._access[switch])
            name = self._hint(switches)
            if name in (BACK_END, back_hint):
                name = None
            if not name and not elsewhere.isdisjoint(hosts):
                taken = {*network.values(), *found.values()}
                name = unused_name(None, hosts, taken)
                if majority([_may_have_gpus(host, ports) for host, ports in hosts.items()]):
                    name = numbered_name(BACK_END, taken)
            if name and back:
                found |= dict.fromkeys(switches, name)
        return found
