"""Compresses a record of weeks into a trial of seconds.

Only time in which nothing is down is removed, so every fault keeps its duration, and faults that
overlap still overlap. A fault that never ends does not count as down time.
"""

from collections.abc import Sequence

from testbed.spec.units import MS, S

Span = tuple[int, int | None]
"""A fault's onset and duration."""

_GAPS_NS = (None, 10 * S, 5 * S, 2 * S, S, 500 * MS)


def onsets(spans: Sequence[Span], gap_ns: int | None, room_ns: int) -> list[int]:
    """The onsets after gaps are cut to `gap_ns`, for the faults that begin within `room_ns`.

    `spans` must be in order of onset. The result counts from the first.
    """
    onsets_ns = []
    removed_ns = busy_until_ns = spans[0][0] if spans else 0
    for start_ns, duration_ns in spans:
        if gap_ns is not None:
            removed_ns += max(0, start_ns - busy_until_ns - gap_ns)
        if start_ns - removed_ns >= room_ns:
            break
        onsets_ns.append(start_ns - removed_ns)
        busy_until_ns = max(busy_until_ns, start_ns + (duration_ns or 0))
    return onsets_ns


def best_gap(spans: Sequence[Span], room_ns: int) -> int | None:
    """The longest gap at which the most faults begin, and then end, within `room_ns`.

    None means that gaps need no shortening.
    """

    def count_fitting(gap_ns: int | None) -> tuple[int, int]:
        begun = onsets(spans, gap_ns, room_ns)
        ends_ns = (at_ns + (span[1] or 0) for at_ns, span in zip(begun, spans, strict=False))
        # A fault on the stroke of the end could not be seen to be detected, or to be repaired.
        return len(begun), sum(end_ns + 500 * MS <= room_ns for end_ns in ends_ns)

    return max(_GAPS_NS, key=count_fitting)
