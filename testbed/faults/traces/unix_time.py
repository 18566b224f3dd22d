"""Converts a record's timestamps to Unix times, and notes each assumption that this needs.

The result depends only on the record and the user's options, never on today's date or this
machine's time zone.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, date, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import chain
from zoneinfo import ZoneInfo

from testbed.errors import InputError, quote
from testbed.faults.traces.record import RecordBuilder
from testbed.faults.traces.timestamps import DAY_NS, EPOCH, ZONES, Timestamp
from testbed.spec.units import S

Stamps = Sequence[tuple[str, Timestamp]]
"""A file's timestamps in its own order, each with its node."""

_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])([01]?\d):?([0-5]\d)?")
_LEAP_YEAR, _NON_LEAP_YEAR = 2004, 2001
_REORDERING_NS = 60 * S


def parse_zone(name: str) -> tzinfo:
    if (offset_s := _offset_s(name.upper())) is not None:
        return timezone(timedelta(seconds=offset_s), name)  # named, and so never the default
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        message = f"{quote(name)} is not a time zone; write it like Europe/Berlin or +05:30"
        raise InputError(message) from None


def unix_times(
    files: Sequence[Stamps], year: int | None, builder: RecordBuilder
) -> Iterator[int | None]:
    """Yield the Unix time of each file's timestamps, or None for a date that does not exist."""
    builder.dated = True
    files = [stamps for stamps in files if stamps]
    names = [{stamp.zone for _, stamp in stamps} for stamps in files]
    offsets_s = {name: _offset_s(name) if name else None for name in chain(*names)}
    if "CDT" in offsets_s:
        offsets_s["CST"] = -6 * 3600  # so it is Chicago's, and not China's
    zone = builder.zone
    borrowed_s = _borrow_offsets(files, names, offsets_s, builder)
    years = _years(files, year, builder)
    for stamps, of_file, by_node_s in zip(files, years, borrowed_s, strict=True):
        latest: dict[str, int] = {}
        for (node, (_, month, day, time_ns, name)), its_year in zip(stamps, of_file, strict=True):
            if (midnight_ns := _midnight_ns(its_year, month, day)) is None:
                yield None
            elif (offset_s := offsets_s[name]) is not None:
                yield midnight_ns + time_ns - offset_s * S
            elif zone is UTC:
                yield midnight_ns + time_ns - by_node_s.get(node, 0) * S
            else:
                latest[node] = _local_to_unix_ns(midnight_ns + time_ns, zone, latest.get(node))
                yield latest[node]


def _borrow_offsets(
    files: Sequence[Stamps],
    names: Sequence[set[str | None]],
    offsets_s: dict[str | None, int | None],
    builder: RecordBuilder,
) -> list[dict[str, int]]:
    """For each file that names no zone, the offset that the other files give each of its nodes.

    That is the node's own, or else everyone's, provided that there is only one.
    """
    borrowed_s: list[dict[str, int]] = [{} for _ in files]
    if builder.zone is not UTC:
        return borrowed_s
    known_s: dict[str, set[int]] = defaultdict(set)
    if {None} in names and any(offsets_s.values()):
        for node, name in {(node, stamp.zone) for node, stamp in chain(*files)}:
            if (offset_s := offsets_s[name]) is not None:
                known_s[node].add(offset_s)
    of_everyone_s = set[int]().union(*known_s.values())
    as_utc: set[str | None] = set()
    for stamps, of_file, by_node_s in zip(files, names, borrowed_s, strict=True):
        if of_file == {None} and of_everyone_s:
            choices_s = {node: known_s[node] or of_everyone_s for node in dict(stamps)}
            by_node_s |= {node: min(some) for node, some in choices_s.items() if len(some) == 1}
            if len(by_node_s) == len(choices_s):
                continue
        as_utc |= {name for name in of_file if offsets_s[name] is None}
    if used_s := sorted({offset_s for by_node_s in borrowed_s for offset_s in by_node_s.values()}):
        listed = " or ".join(str(timezone(timedelta(seconds=offset_s))) for offset_s in used_s)
        builder.assumptions.append(
            f"a file with no zone is read as {listed}, like the others; `zone` changes that"
        )
    if as_utc:
        listed = " or ".join(sorted(f"in {name}" if name else "with no zone" for name in as_utc))
        builder.assumptions.append(f"times {listed} are read as UTC; `zone` changes that")
    return borrowed_s


def _years(files: Sequence[Stamps], first: int | None, builder: RecordBuilder) -> list[list[int]]:
    """The year of each timestamp. A file with no year is put as near to the others as it can be."""
    years = [_own_years(stamps, first) for stamps in files]
    written = [any(stamp.year for _, stamp in stamps) for stamps in files]
    if files[1:]:
        anchor = written.index(True) if any(written) else 0
        low, high = _months_covered(files[anchor], years[anchor])
        for index in (index for index, has_year in enumerate(written) if not has_year):
            start, end = _months_covered(files[index], years[index])
            nearest = round((low + high - start - end) / 24)
            shift = min(max(nearest, 0), 1) if first and any(written) else nearest
            years[index] = [year + shift for year in years[index]]
        if first and not any(written):
            early = first - min(of_file[0] for of_file in years)
            years = [[year + early for year in of_file] for of_file in years]
    if first or all(stamp.year for _, stamp in chain(*files)):
        return years
    if any(written):
        builder.assumptions.append("lines with no year take that of the lines around them")
        return years
    builder.has_year = False
    dated = zip(chain(*years), chain(*files), strict=True)
    if leap := next((year for year, (_, s) in dated if s.day == 29 and s.month == 2), None):
        return [[year + _LEAP_YEAR - leap for year in of_file] for of_file in years]
    builder.assumptions.append("no line has a year, so February has 28 days; `year` changes that")
    return years


def _own_years(stamps: Stamps, first: int | None) -> list[int]:
    """A file's years by itself. A line with none follows its node's last, or the line before."""
    if all(years := [stamp.year or 0 for _, stamp in stamps]):
        return years
    if not first and (written := next((stamp for _, stamp in stamps if stamp.year), None)):
        return _carry_year(stamps, written.year or 0, written.month)
    return _carry_year(stamps, first or _NON_LEAP_YEAR, stamps[0][1].month)


def _months_covered(stamps: Stamps, years: list[int]) -> tuple[int, int]:
    months = {year * 12 + stamp.month for year, (_, stamp) in zip(years, stamps, strict=True)}
    return min(months), max(months)


def _carry_year(stamps: Stamps, year: int, month: int) -> list[int]:
    """Carry `year` forward through the timestamps, adding one at each turn of the year."""
    years, by_node = [], dict[str, tuple[int, int]]()
    for node, stamp in stamps:
        year, month = by_node.get(node, (year, month))
        # Logs mostly run forwards: a long step back is a new year, and only a very long step
        # forwards is a straggler from the old one.
        step = stamp.month - month
        year, month = stamp.year or year + (step < -6) - (step > 9), stamp.month
        by_node[node] = year, month
        years.append(year)
    return years


def _local_to_unix_ns(local_ns: int, zone: tzinfo, latest_ns: int | None) -> int:
    """Convert a local time to Unix time.

    When daylight saving ends an hour occurs twice. The second is chosen if the first would make the
    log run backwards.
    """
    local = EPOCH + timedelta(seconds=local_ns // S)
    offsets = (zone.utcoffset(local.replace(fold=fold)) or timedelta() for fold in (0, 1))
    first_ns, second_ns = (local_ns - round(offset.total_seconds()) * S for offset in offsets)
    repeated = latest_ns is not None and first_ns + _REORDERING_NS < latest_ns <= second_ns
    return second_ns if repeated else first_ns


@lru_cache(maxsize=4096)
def _midnight_ns(year: int, month: int, day: int) -> int | None:
    try:
        return (date(year, month, day) - EPOCH.date()).days * DAY_NS if 1 < year < 9999 else None
    except ValueError:
        return None


def _offset_s(zone: str) -> int | None:
    if match := _OFFSET.fullmatch(zone):
        return int(f"{match[1]}1") * (int(match[2]) * 3600 + int(match[3] or 0) * 60)
    return round(ZONES[zone] * 3600) if zone in ZONES else None
