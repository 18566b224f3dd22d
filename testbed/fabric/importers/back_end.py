"""Tells the back end from the other networks that the same GPU hosts are cabled to.

A *part* is a set of switches that are cabled together. The back end is the set of like parts that
gives a GPU host the most bandwidth: one part, or one for each rail or plane. A part is put outside
it only on evidence, so a file with one network stays whole. Names settle what structure cannot.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from statistics import median_high

from testbed.fabric.graph import BACK_END
from testbed.fabric.importers.network_names import are_storage

_INFINIBAND_PORT = re.compile(r"ib[ps]?#|mlx#|hca", re.IGNORECASE)


class Cut(Enum):
    """Which cables between switches are set aside to find the parts. The more, the less sure."""

    NOTHING = auto()
    ABOVE_SPINES = auto()
    """For networks that share a border or a core."""
    ABOVE_LEAVES = auto()
    """For networks that share their spines."""


@dataclass(frozen=True, eq=False)
class Part:
    leaves: Sequence[str]
    """Its switches that GPU hosts are cabled to."""
    ports: Counter[str]
    """How many ports each GPU host has on it."""
    other_hosts: Counter[str]
    """The same for the other hosts, such as storage and head nodes."""
    speed_bps: int | None
    """The usual speed of the GPU hosts' links."""
    has_spines: bool
    has_peer_links: bool
    """Whether any of its leaves are cabled to each other, as an MLAG pair is."""
    hint: str | None
    """The network that its names suggest."""
    series: tuple[str, str]
    """The usual names of its leaves and of the GPU hosts' ports on it, with `#` for each number."""
    is_chosen: bool
    """Whether the user or the file says that it is the back end."""

    @property
    def shape(self) -> tuple[int, bool]:
        """A host's ports on average, which swapped cables leave as it is, and if it has spines."""
        return int(self.ports.total() / len(self.ports) + 0.5), self.has_spines

    @property
    def is_bonded(self) -> bool:
        """Whether a host's two ports look like one bond, as they do if all servers have two."""
        others = list(self.other_hosts.values())
        return self.shape[0] == 2 and (self.has_peer_links or (len(others) > 1 and min(others) > 1))


def outside_back_end(parts: Sequence[Part], cut: Cut) -> Iterator[list[Part]]:
    """Yield the parts of each other network. Each cluster of hosts has a back end of its own."""
    first_hint = None
    while parts:
        back = _strongest(parts)
        first_hint = first_hint or back[0].hint or BACK_END
        served, rest = _ports(back), set(parts).difference(back)
        is_named = {part: part.hint not in (None, BACK_END, first_hint) for part in parts}
        beside = {part for part in rest if _shares_hosts(part, served)}
        if cut is Cut.NOTHING:  # under the same spines, other hosts' leaves are the same network
            beside |= {part for part in rest if is_named[part]}
        for group in _alike([part for part in parts if part in beside], by_hosts=True):
            if is_named[group[0]] or _is_apart(group, back, cut):
                yield group
        parts = [part for part in parts if part in rest and part not in beside]


def _strongest(parts: Sequence[Part]) -> list[Part]:
    """The like parts that are surely back end: of those, the ones with only GPU hosts, if any."""
    if chosen := [part for part in parts if part.is_chosen]:
        return chosen
    groups = _without_those_named_otherwise(_alike(parts))
    has_speeds = all(part.speed_bps for part in parts)

    def bandwidth(group: list[Part]) -> float:
        ports = _usual_ports(group) / (2 if group[0].is_bonded else 1)
        return ports * ((group[0].speed_bps or 1) if has_speeds else 1)

    most = max(map(bandwidth, groups))
    rivals = [group for group in groups if 2 * bandwidth(group) >= most]
    has_rails = max(map(_usual_ports, rivals)) > 2

    def rank(group: list[Part]) -> tuple[int, bool, float, bool]:
        by_name = {BACK_END: 2, None: 1}.get(group[0].hint, 0)
        by_port = not has_rails and bool(_INFINIBAND_PORT.match(group[0].series[1]))
        return by_name, by_port, bandwidth(group), not any(part.other_hosts for part in group)

    best = max(rivals, key=rank)
    return _round_series(best) or [part for part in best if not part.other_hosts] or best


def _without_those_named_otherwise(groups: list[list[Part]]) -> list[list[Part]]:
    """Beside a named back end, speed does not make a rival of a network named for another use."""
    named = max((_usual_ports(group) for group in groups if group[0].hint == BACK_END), default=0)
    return [g for g in groups if g[0].hint in (None, BACK_END) or _usual_ports(g) > 2 * named]


def _round_series(parts: Sequence[Part]) -> list[Part]:
    """Of a host's uneven number of like ports, the parts of the 4, 8 or 16 that are named alike."""
    by_series = defaultdict(list)
    for part in parts:
        by_series[part.series].append(part)
    longest = max(by_series.values(), key=_usual_ports)
    ports, total = _usual_ports(longest), _usual_ports(parts)
    return longest if ports >= 4 and _is_round(ports) and ports < total < 2 * ports else []


def _is_apart(group: Sequence[Part], back: Sequence[Part], cut: Cut) -> bool:
    """Whether the structure shows these parts to be another network than the back end."""
    part, model = group[0], back[0]
    ports, back_ports = _ports(group), _ports(back)
    has_others = bool(part.other_hosts)
    speeds = sorted((part.speed_bps, model.speed_bps)) if part.speed_bps and model.speed_bps else []
    speed_ratio = speeds[1] / speeds[0] if speeds else 1
    # A host has 4, 8 or 16 back-end ports, so a port that spoils such a number is for another use.
    counts = [(number, number + ports[host]) for host, number in back_ports.items()]
    is_surplus = _mostly([n >= 4 and _is_round(n) and not _is_round(total) for n, total in counts])
    # Five to seven rails do exist, so servers on some of them do not split one series of leaves.
    is_in_series = all(other.series == model.series for other in group)
    if is_in_series and part.shape == model.shape and _mostly([total < 8 for _, total in counts]):
        servers = {host for other in group for host in other.other_hosts}
        is_surplus &= speed_ratio > 1 or not (speeds or are_storage(servers))
    if cut is Cut.ABOVE_LEAVES:
        return is_surplus and (has_others or speed_ratio > 1)
    if speed_ratio > 1 or part.shape != model.shape:
        is_needed = _mostly([not _is_round(n) and _is_round(total) for n, total in counts])
        return has_others or speed_ratio >= 4 or not is_needed
    if is_surplus and all(other.series != model.series for other in group):
        return True
    # Planes and rails mirror each other, and a server with two ports would use two of them.
    reach = sorted(map(_hosts_per_leaf, (part, model)))
    is_unlike = reach[1] >= 2 * reach[0] or (part.is_bonded and not model.is_bonded)
    return has_others and (is_surplus or is_unlike or (model.hint, part.hint) == (BACK_END, None))


def _alike(parts: Iterable[Part], *, by_hosts: bool = False) -> list[list[Part]]:
    groups = defaultdict(list)
    for part in parts:
        has_others = by_hosts and bool(part.other_hosts)
        groups[part.shape, part.speed_bps, part.is_bonded, part.hint, has_others].append(part)
    return list(groups.values())


def _ports(parts: Iterable[Part]) -> Counter[str]:
    ports = Counter[str]()
    for part in parts:
        ports.update(part.ports)
    return ports


def _usual_ports(parts: Iterable[Part]) -> int:
    return median_high(_ports(parts).values())


def _shares_hosts(part: Part, hosts: Mapping[str, int]) -> bool:
    return 2 * sum(host in hosts for host in part.ports) > min(len(part.ports), len(hosts))


def _hosts_per_leaf(part: Part) -> float:
    return part.ports.total() / len(part.leaves)


def _is_round(number: int) -> bool:
    return number.bit_count() == 1


def _mostly(answers: Collection[bool]) -> bool:
    return 4 * sum(answers) >= 3 * len(answers)
