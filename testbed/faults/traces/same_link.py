"""Joins the outages of two ports that are known to be on one link, or to be one port.

A link works only while neither report has it down, so outages that overlap are one.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product

from testbed.faults.traces.events import DUPLICATE_WINDOW_NS
from testbed.faults.traces.record import Outage, make_outage
from testbed.spec.units import MS, S

_LAG_NS = 250 * MS
_LAG_SHARE = 0.2
"""Two ends' lengths may differ by the larger of these, as one sees the link return first."""
_LONE_SKEW_NS = 10 * S
"""One like flap is enough to show that two clocks differ by this much. More takes two flaps,
or three links."""
_LINKS_AGREEING = 3
_FIRST_FEW, _SAMPLE = 3, 200
"""How many of each port's outages suggest how far the clocks differ, and how many test it."""

Track = list[Outage]
"""One port's outages, in order of onset."""


class Merger:
    """Makes one outage of several reports, and notes why each of the others' lines is unused."""

    def __init__(self, epoch_ns: int | None) -> None:
        self._epoch_ns = epoch_ns or 0
        self._usual_s: set[int] = set()
        self.lines: dict[str, list[int]] = defaultdict(list)
        self.skews_ns: dict[tuple[str, str], int] = {}
        """For two devices whose clocks differ, how far the second is ahead of the first."""

    def compare_clocks(self, links: Iterable[tuple[Track, Track]]) -> None:
        """Learn the offsets that several links share, as when hosts log in another time zone."""
        firsts = ((near[0], far[0]) for near, far in links)
        offsets = Counter(
            round((b.start_ns - a.start_ns) / S)
            for a, b in firsts
            if a.duration_ns is not None and b.duration_ns is not None and self.alike(a, b)
        )
        self._usual_s = {
            offset_s + step
            for offset_s in offsets
            if sum(offsets[offset_s + step] for step in (-1, 0, 1)) >= _LINKS_AGREEING
            for step in (-1, 0, 1)
        }

    def alike(self, a: Outage, b: Outage) -> bool:
        """Whether two lengths agree. A clock's offset cancels in a length, but not its tick."""
        if a.duration_ns is None or b.duration_ns is None:
            return a.duration_ns == b.duration_ns or a.up_unlogged or b.up_unlogged
        if (apart_ns := abs(a.duration_ns - b.duration_ns)) <= _LAG_NS:
            return True
        lag_ns = _LAG_SHARE * max(a.duration_ns, b.duration_ns)
        tick_ns = S if self._in_whole_seconds(a) or self._in_whole_seconds(b) else 0
        return apart_ns < DUPLICATE_WINDOW_NS and apart_ns <= max(lag_ns, tick_ns)

    def coincide(self, a: Outage, b: Outage, skew_ns: int = 0) -> bool:
        """Whether two ports went down together, and came up together."""
        downs_ns = ups_ns = a.start_ns - b.start_ns + skew_ns
        if a.duration_ns is not None and b.duration_ns is not None:
            ups_ns += a.duration_ns - b.duration_ns
        return abs(downs_ns) < DUPLICATE_WINDOW_NS > abs(ups_ns) and self.alike(a, b)

    def pair(self, near: Outage, far: Outage, why: str) -> Outage:
        """The near report, from the earlier onset, with what only the far one knows."""
        self.lines[why].append(far.line)
        node, port, start_ns, duration_ns, line, cause, category, scope, seen_by = near[:9]
        duration_ns = far.duration_ns if duration_ns is None else duration_ns
        return make_outage(
            (
                node,
                port,
                min(start_ns, far.start_ns),
                duration_ns,
                line,
                cause or far.cause,
                category or far.category,
                scope,
                seen_by,
                near.up_unlogged and far.up_unlogged,
                (*near.also_on, far.line, *far.also_on),
                near.ended_by,
                near.shut or far.shut,
                near.bus,
                near.peer_node,
            )
        )

    def join(self, near: Track, far: Track, why: str, *, same_clock: bool = False) -> Track:
        """One track for both, under the near port's name and on its clock."""
        if len(near) == len(far) and all(map(self._match, near, far)):
            return [self.pair(a, b, why) for a, b in zip(near, far, strict=True)]
        if not same_clock and (skew_ns := self._skew_ns(near, far)):
            far = [one._replace(start_ns=one.start_ns - skew_ns) for one in far]
            if abs(skew_ns) >= DUPLICATE_WINDOW_NS:
                self.skews_ns[near[0].node, far[0].node] = skew_ns
        joined = [self._as_one(*sides, near[0], why) for sides in self._events(near, far)]
        # A port that goes down again has been up, whatever its own log says.
        return [
            one._replace(up_unlogged=True) if one.never_ended and one is not joined[-1] else one
            for one in joined
        ]

    def _match(self, a: Outage, b: Outage, skew_ns: int = 0) -> bool:
        """On one link, a down with no up matches by its onset alone: its up may have been lost."""
        if a.duration_ns is None or b.duration_ns is None:
            return abs(a.start_ns - b.start_ns + skew_ns) < DUPLICATE_WINDOW_NS
        return self.coincide(a, b, skew_ns)

    def _skew_ns(self, near: Track, far: Track) -> int:
        """How far the far clock is ahead: the least offset at which most outages coincide."""
        near, far = near[:_SAMPLE], far[:_SAMPLE]

        def agreeing(skew_ns: int) -> int:
            return sum(1 for _ in in_step(near, far, self._match, skew_ns))

        best_ns, most, fewer = 0, agreeing(0), min(len(near), len(far))
        if most == fewer:
            return 0
        firsts = product(near[:_FIRST_FEW], far[:_FIRST_FEW])
        offsets_ns = {b.start_ns - a.start_ns for a, b in firsts if self.alike(a, b)}
        for skew_ns in sorted(offsets_ns, key=lambda ns: (abs(ns), ns)):
            is_likely = abs(skew_ns) <= _LONE_SKEW_NS or round(skew_ns / S) in self._usual_s
            enough = max(most + 1, fewer / 2, 1 if is_likely else 2)
            if (count := agreeing(skew_ns)) >= enough:
                best_ns, most = skew_ns, count
        return best_ns

    def _events(self, near: Track, far: Track) -> Iterator[tuple[Track, Track]]:
        """Each event's reports from either port. Two flaps that both ports saw stay two."""
        pairs = list(in_step(near, far, self._match))
        paired_near, paired_far = {a for a, _ in pairs}, {b for _, b in pairs}
        parts: list[tuple[Track, Track]] = [([near[a]], [far[b]]) for a, b in pairs]
        parts += (([one], []) for at, one in enumerate(near) if at not in paired_near)
        parts += (([], [one]) for at, one in enumerate(far) if at not in paired_far)
        parts.sort(key=lambda sides: min(side[0].start_ns for side in sides if side))
        ours, theirs = parts[0]
        for more_ours, more_theirs in parts[1:]:
            if more_ours and more_theirs:
                joins = not (ours and theirs) and (
                    _overlaps(more_ours[0], theirs) or _overlaps(more_theirs[0], ours)
                )
            else:
                (one,) = more_ours or more_theirs
                same, other = (ours, theirs) if more_ours else (theirs, ours)
                joins = _overlaps(one, other) or (
                    not same and one.start_ns - other[-1].start_ns < DUPLICATE_WINDOW_NS
                )
            if joins:
                ours += more_ours
                theirs += more_theirs
            else:
                yield ours, theirs
                ours, theirs = more_ours, more_theirs
        yield ours, theirs

    def _as_one(self, ours: Track, theirs: Track, named: Outage, why: str) -> Outage:
        if not ours and len(theirs) == 1:
            return theirs[0]._replace(node=named.node, port=named.port, bus=named.bus)
        if len(ours) == len(theirs) == 1 and self._match(ours[0], theirs[0]):
            return self.pair(ours[0], theirs[0], why)
        first, *others = reports = [*ours, *theirs]
        if not others:
            return first
        self.lines[why] += (one.line for one in others)
        start_ns = min(one.start_ns for one in reports)
        last = max(reports, key=lambda one: one.end_ns)
        # A report with no length, near the onset of a timed one, only lost its up.
        timed = [one for one in reports if one.duration_ns is not None]
        return first._replace(
            start_ns=start_ns,
            duration_ns=last.end_ns - start_ns if timed else None,
            up_unlogged=not timed and all(one.up_unlogged for one in reports),
            cause=next((one.cause for one in reports if one.cause), ""),
            category=next((one.category for one in reports if one.category), ""),
            shut=any(it.shut and it.start_ns - start_ns <= DUPLICATE_WINDOW_NS for it in reports),
            also_on=(*first.also_on, *(n for one in others for n in (one.line, *one.also_on))),
        )

    def _in_whole_seconds(self, fault: Outage) -> bool:
        return not ((self._epoch_ns + fault.start_ns) % S or (fault.duration_ns or 0) % S)


def in_step(
    ours: Sequence[Outage],
    theirs: Sequence[Outage],
    match: Callable[[Outage, Outage, int], bool],
    skew_ns: int = 0,
) -> Iterator[tuple[int, int]]:
    """Walk two ports' outages together, and yield the places of those that match."""
    here = there = 0
    while here < len(ours) and there < len(theirs):
        one, other = ours[here], theirs[there]
        if matched := match(one, other, skew_ns):
            yield here, there
        ours_first = one.start_ns + skew_ns <= other.start_ns
        here += matched or ours_first
        there += matched or not ours_first


def _overlaps(one: Outage, earlier: Track) -> bool:
    return bool(earlier) and one.start_ns < earlier[-1].end_ns
