"""Counts a flap once if both ends of its link reported it, where no cabling says which they are.

Reports merge in pairs only, and only where coincidence leaves little doubt. A switch or a rail
that goes down takes many separate links with it, so doubtful reports stay apart, and are counted.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from math import inf
from operator import attrgetter

from testbed.faults.traces.events import DUPLICATE_WINDOW_NS
from testbed.faults.traces.places import Place, Places
from testbed.faults.traces.record import Outage, in_order
from testbed.faults.traces.same_link import Merger, Track, in_step
from testbed.spec.units import MS

OTHER_END = "a down that the link's other end also reported"

_CLOSE_NS = 100 * MS
"""Well-kept clocks agree this closely, which tells apart links that flap a moment apart."""
_REPORTS_PER_STRAY = 10
"""A crowd is taken for separate links only if no more than one report in so many is left over."""

_Group = Sequence[int]
"""Reports by their places in the list, and so in order of onset."""
_Pair = tuple[int, int]


def join_by_coincidence(
    outages: list[Outage], places: Places, merger: Merger
) -> tuple[list[Outage], set[int]]:
    """The outages with each pair made one, and the lines of those that may count twice.

    `outages` must be in order of onset.
    """
    matcher = _Matcher(outages, places, merger)
    kept: list[Outage | None] = list(outages)
    links: set[tuple[Place, Place]] = set()
    for group in matcher.by_onset(range(len(outages)), DUPLICATE_WINDOW_NS):
        for one, other in matcher.pairs(group):
            near, far = outages[one], outages[other]
            ends = places.of(near), places.of(far)
            if ends[1].rank < ends[0].rank:
                near, far, ends = far, near, ends[::-1]
            kept[one] = kept[other] = None
            kept[min(one, other)] = merger.pair(near, far, OTHER_END)
            links.add(ends)
    if not links:
        return outages, matcher.doubtful
    return _join_the_rest(list(filter(None, kept)), links, places, merger), matcher.doubtful


def _join_the_rest(
    outages: list[Outage], links: set[tuple[Place, Place]], places: Places, merger: Merger
) -> list[Outage]:
    """Two ports that only ever pair with each other are a link, whose other outages may overlap."""
    partners = Counter(chain(*links))
    unpaired = {places.of(one) for one in outages if not one.also_on}
    links = {(a, b) for a, b in links if b in unpaired and partners[a] == partners[b] == 1}
    if not links:
        return outages
    tracks: dict[Place, Track] = {place: [] for place in chain(*links)}
    others: list[Outage] = []
    for outage in outages:
        tracks.get(places.of(outage), others).append(outage)
    for near, far in sorted(links, key=lambda ends: ends[0].rank):
        others += merger.join(tracks[near], tracks[far], OTHER_END, same_clock=True)
    return in_order(others)


class _Matcher:
    def __init__(self, outages: list[Outage], places: Places, merger: Merger) -> None:
        self._outages, self._places, self._merger = outages, places, merger
        self._onsets_ns = list(map(attrgetter("start_ns"), outages))
        self.doubtful: set[int] = set()

    def by_onset(self, group: _Group, gap_ns: int) -> Iterator[_Group]:
        """The runs of two or more reports that each follow the last by less than `gap_ns`."""
        onsets_ns = map(self._onsets_ns.__getitem__, group)
        cuts = [at for at, (a, b) in enumerate(pairwise(onsets_ns), 1) if b - a >= gap_ns]
        return (group[a:b] for a, b in pairwise([0, *cuts, len(group)]) if b - a > 1)

    def pairs(self, group: _Group) -> list[_Pair]:
        """Pair the reports of ports that went down together."""
        if (pairs := self._of_one_link(group)) is not None:
            return pairs
        named = self._of_neighbours(group) if self._places.knows_neighbours else []
        rest = sorted(set(group).difference(*named)) if named else group
        ports = {self._at(index) for index in rest}
        if (
            len({port.device for port in ports}) < 2
            or all(port.is_nic for port in ports)
            or all(port.cable for port in ports)
        ):
            return named
        if not named or (pairs := self._of_one_link(rest)) is None:
            pairs = self._of_one_device(rest) or self._of_several(rest)
            unpaired = set(rest).difference(*pairs)
            self.doubtful.update(self._outages[i].line for i in unpaired if not self._at(i).cable)
        return named + pairs

    def _of_one_link(self, group: _Group) -> list[_Pair] | None:
        """Pair two ports' reports, of one flap or a burst. None if there are more ports."""
        if len(group) == 2:
            return [(group[0], group[1])] if self._match(*group) else []
        by_port: dict[Place, list[int]] = {}
        for index in group:
            by_port.setdefault(self._at(index), []).append(index)
            if len(by_port) > 2:
                return None
        if len(by_port) < 2 or not self._places.may_be_cabled(*by_port):
            return []
        ours, theirs = by_port.values()
        near, far = ([self._outages[index] for index in side] for side in (ours, theirs))
        return [(ours[a], theirs[b]) for a, b in in_step(near, far, self._merger.coincide)]

    def _of_neighbours(self, group: _Group) -> list[_Pair]:
        """Pair the ports that are known to lead to a device with that device's own reports."""
        towards: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index in group:
            if (place := self._at(index)).neighbour:
                towards[place.device, place.neighbour].append(index)
        if not towards:
            return []
        free: dict[str, list[int]] = defaultdict(list)
        for index in group:
            if not (place := self._at(index)).neighbour:
                free[place.device].append(index)
        pairs = []
        for (device, neighbour), ours in towards.items():
            theirs = towards.get((neighbour, device), [])
            if theirs and neighbour < device:
                continue
            found = self._of_one_link(sorted(ours + (theirs or free[neighbour]))) or []
            taken = set().union(*found)
            free[neighbour] = [index for index in free[neighbour] if index not in taken]
            pairs += found
        return pairs

    def _of_one_device(self, group: _Group) -> list[_Pair]:
        """Pair one device's ports with just as many others: as NICs, or as ports that were shut."""
        nics = [index for index in group if self._at(index).is_nic]
        shut = [index for index in group if self._outages[index].shut]
        for ours in (nics, shut):
            if 2 * len(ours) != len(group):
                continue
            sides = ours, sorted(set(group).difference(ours))
            if all(len({self._at(index).device for index in side}) > 1 for side in sides):
                continue
            pairs = list(zip(*(sorted(side, key=self._length_ns) for side in sides), strict=True))
            if all(self._match(*pair) for pair in pairs):
                return pairs
        return []

    def _of_several(self, group: _Group) -> list[_Pair]:
        """Pair a crowd that falls apart into links, by closer onsets or else by lengths.

        Some of a dead switch's neighbours agree by chance, so nearly every report must be paired.
        """
        strays = len(group) // _REPORTS_PER_STRAY
        for parts, allowed in (
            (self.by_onset(group, _CLOSE_NS), strays),
            (self._by_length(group), max(1, strays)),
        ):
            pairs = [pair for part in parts for pair in self._of_one_link(part) or ()]
            if len(group) - 2 * len(pairs) <= allowed:
                return pairs
        return []

    def _by_length(self, group: _Group) -> Iterator[_Group]:
        rising = sorted(group, key=self._length_ns)
        lengths = pairwise(self._outages[index] for index in rising)
        cuts = [at for at, pair in enumerate(lengths, 1) if not self._merger.alike(*pair)]
        for begin, end in pairwise([0, *cuts, len(rising)]):
            yield from self.by_onset(sorted(rising[begin:end]), DUPLICATE_WINDOW_NS)

    def _match(self, one: int, other: int) -> bool:
        together = self._merger.coincide(self._outages[one], self._outages[other])
        return together and self._places.may_be_cabled(self._at(one), self._at(other))

    def _at(self, index: int) -> Place:
        return self._places.of(self._outages[index])

    def _length_ns(self, index: int) -> float:
        duration_ns = self._outages[index].duration_ns
        return inf if duration_ns is None else duration_ns
