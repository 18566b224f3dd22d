"""Counts a flap once if both ends of its link reported it, where no cabling says which they are.

Reports merge in pairs only, and only where coincidence leaves little doubt. A switch or a rail
that goes down takes many separate links with it, so doubtful reports stay apart, and are counted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from math import inf
from typing import NamedTuple

from testbed.fabric.spellings import name_variants, port_key
from testbed.faults.traces.events import DUPLICATE_WINDOW_NS
from testbed.faults.traces.names import is_nic, is_rdma_device
from testbed.faults.traces.record import FaultRecord, Outage
from testbed.spec.units import MS, TIME, S

OTHER_END = "a down that the link's other end also reported"

_CLOSE_NS = 100 * MS
"""Well-kept clocks agree this closely, which tells apart links that flap a moment apart."""
_LAG_NS = 250 * MS
_LAG_SHARE = 0.2
"""Two ends' lengths may differ by the larger of these, as one sees the link return first."""
_REPORTS_PER_STRAY = 10
"""A crowd is taken for separate links only if no more than one report in so many is left over."""

_Group = Sequence[int]
"""Reports by their places in the record, and so in order of onset."""
_Pair = tuple[int, int]


class MergedRecord(NamedTuple):
    record: FaultRecord
    merged: int
    """The faults that two ends reported."""
    doubtful: int
    """The reports that coincide with too many others to be paired."""

    def notes(self) -> Iterator[str]:
        """What was merged and by what rule, as clauses without a capital or a full stop."""
        if self.merged:
            yield (
                f"{2 * self.merged:,} reports are merged in pairs into {self.merged:,}, as the two "
                "ends of a link: ports of two devices went down, and came up, within "
                f"{TIME.show(DUPLICATE_WINDOW_NS)} of each other and for a like time"
            )
        if self.doubtful:
            yield (
                f"{self.doubtful:,} of the reports came when three or more ports went down "
                "together and could not be paired, so a link among them may count twice"
            )


def merge_link_ends(record: FaultRecord) -> MergedRecord:
    """The record with one fault for each pair of reports that seem to be one link's two ends."""
    faults, matcher = record.faults, _Matcher(record)
    on_ports = [index for index, fault in enumerate(faults) if fault.port]
    pairs = [
        pair
        for group in matcher.by_onset(on_ports, DUPLICATE_WINDOW_NS)
        for pair in matcher.pairs(group)
    ]
    if pairs:
        kept: list[Outage | None] = list(faults)
        lines = []
        for one, other in pairs:
            near, far = faults[one], faults[other]
            if _rank(far.node, far.port) < _rank(near.node, near.port):
                near, far = far, near
            kept[one] = kept[other] = None
            kept[min(one, other)] = _as_one(near, far)
            lines.append(far.line)
        unused = {**record.unused, OTHER_END: sorted(lines)}
        record = replace(record, faults=tuple(filter(None, kept)), unused=unused)
    return MergedRecord(record, len(pairs), matcher.doubtful)


class _Matcher:
    def __init__(self, record: FaultRecord) -> None:
        self._faults, self._epoch_ns = record.faults, record.epoch_ns or 0
        self.doubtful = 0

    def by_onset(self, group: _Group, gap_ns: int) -> Iterator[_Group]:
        """The runs of two or more reports that each follow the last by less than `gap_ns`."""
        onsets_ns = [self._faults[index].start_ns for index in group]
        cuts = [at for at, (a, b) in enumerate(pairwise(onsets_ns), 1) if b - a >= gap_ns]
        return (group[a:b] for a, b in pairwise([0, *cuts, len(group)]) if b - a > 1)

    def pairs(self, group: _Group) -> list[_Pair]:
        """Pair the reports of ports that went down together."""
        if (pairs := self._of_one_link(group)) is not None:
            return pairs
        ports = {self._faults[index][:2] for index in group}
        if len({node for node, _ in ports}) == 1 or all(is_nic(port or "") for _, port in ports):
            return []
        # A NIC's RDMA name repeats its Ethernet name's report, and must not pass for a third end.
        named = {node for node, port in ports if not is_rdma_device(port or "")}
        twins = {(node, port) for node, port in ports if is_rdma_device(port or "")}
        twins = {twin for twin in twins if twin[0] in named}
        rest = [i for i in group if self._faults[i][:2] not in twins] if twins else group
        pairs = self._of_one_link(rest) or self._of_one_device(rest) or self._of_several(rest)
        self.doubtful += len(group) - 2 * len(pairs)
        return pairs

    def _of_one_link(self, group: _Group) -> list[_Pair] | None:
        """Pair two ports' reports, of one flap or a burst. None if there are more ports."""
        if len(group) == 2:
            return [(group[0], group[1])] if self._match(*group) else []
        by_port: dict[tuple[str, str], list[int]] = {}
        for index in group:
            node, port = self._faults[index][:2]
            by_port.setdefault((node.casefold(), port_key(port or "")), []).append(index)
            if len(by_port) > 2:
                return None
        return self._in_order(*by_port.values()) if len(by_port) == 2 else []

    def _of_one_device(self, group: _Group) -> list[_Pair]:
        """Pair one switch's ports with just as many NICs, or one host's NICs with switch ports."""
        nics = [index for index in group if is_nic(self._faults[index].port or "")]
        if 2 * len(nics) != len(group):
            return []
        sides = nics, sorted(set(group).difference(nics))
        if all(len({self._faults[index].node for index in side}) > 1 for side in sides):
            return []
        pairs = zip(*(sorted(side, key=self._length_ns) for side in sides), strict=True)
        found = [pair for pair in pairs if self._match(*pair)]
        return found if len(found) == len(nics) else []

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
        cuts = [at for at, pair in enumerate(pairwise(rising), 1) if not self._alike(*pair)]
        for begin, end in pairwise([0, *cuts, len(rising)]):
            yield from self.by_onset(sorted(rising[begin:end]), DUPLICATE_WINDOW_NS)

    def _in_order(self, ours: _Group, theirs: _Group) -> list[_Pair]:
        """Walk two ports' reports together, passing over those that only one of them made."""
        pairs, here, there = [], 0, 0
        while here < len(ours) and there < len(theirs):
            one, other = ours[here], theirs[there]
            if matched := self._match(one, other):
                pairs.append((one, other))
            here += matched or one < other
            there += matched or other < one
        return pairs

    def _match(self, one: int, other: int) -> bool:
        a, b = self._faults[one], self._faults[other]
        downs_ns = a.start_ns - b.start_ns
        ups_ns = downs_ns + (a.duration_ns or 0) - (b.duration_ns or 0)
        return (
            abs(downs_ns) < DUPLICATE_WINDOW_NS > abs(ups_ns)
            and self._alike(one, other)
            and _may_be_cabled(a.node, a.port, b.node, b.port)
        )

    def _alike(self, one: int, other: int) -> bool:
        """Whether two lengths agree. A clock's offset cancels in a length, but not its tick."""
        a, b = self._faults[one], self._faults[other]
        if a.duration_ns is None or b.duration_ns is None:
            return a.duration_ns == b.duration_ns
        if (apart_ns := abs(a.duration_ns - b.duration_ns)) <= _LAG_NS:
            return True
        lag_ns = _LAG_SHARE * max(a.duration_ns, b.duration_ns)
        tick_ns = S if self._in_whole_seconds(a) or self._in_whole_seconds(b) else 0
        return apart_ns < DUPLICATE_WINDOW_NS and apart_ns <= max(lag_ns, tick_ns)

    def _in_whole_seconds(self, fault: Outage) -> bool:
        return not ((self._epoch_ns + fault.start_ns) % S or (fault.duration_ns or 0) % S)

    def _length_ns(self, index: int) -> float:
        duration_ns = self._faults[index].duration_ns
        return inf if duration_ns is None else duration_ns


@lru_cache(maxsize=65_536)
def _may_be_cabled(node: str, port: str, other_node: str, other_port: str) -> bool:
    """A cable joins two devices, and a fabric has none between two NICs."""
    ours, theirs = name_variants(node), name_variants(other_node)
    return not (ours[0] in theirs or theirs[0] in ours or (is_nic(port) and is_nic(other_port)))


@lru_cache(maxsize=65_536)
def _rank(node: str, port: str) -> tuple[bool, str]:
    """The same end stands for a link each time, so that its bursts and repeats stay together."""
    return is_nic(port), node.casefold()


def _as_one(near: Outage, far: Outage) -> Outage:
    """The near end's report, from the earlier onset, with the far end's cause if it has none."""
    if near.start_ns <= far.start_ns and not (far.cause or far.category):
        return near
    return near._replace(
        start_ns=min(near.start_ns, far.start_ns),
        cause=near.cause or far.cause,
        category=near.category or far.category,
    )
