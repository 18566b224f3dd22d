"""Converts a record's timestamps to Unix times, and notes each assumption that this needs.

The result depends only on the record and the user's options, never on today's date or this
machine's time zone.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from testbed.errors import InputError, quote
from testbed.faults.traces.record import RecordBuilder
from testbed.faults.traces.timestamps import DAY_NS, ZONES, Timestamp
from testbed.spec.units import S

EPOCH = datetime(1970, 1, 1)

_OFFSET = re.compile(r"(?:UTC|GMT)?([-+])([01]?\d):?([0-5]\d)?")
_LEAP_YEAR, _NON_LEAP_YEAR = 2004, 2001
_REORDERING_NS = 60 * S


def parse_zone(name: str) -> tzinfo:
    if (offset_s := _offset_s(name.upper())) is not None:
        return timezone(timedelta(seconds=offset_s))
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        message = f"{quote(name)} is not a time zone; write it like Europe/Berlin or +05:30"
        raise InputError(message) from None


def unix_times(
    stamps: Sequence[tuple[str, Timestamp]], year: int | None, builder: RecordBuilder
) -> Iterator[int | None]:
    """Yield the Unix time of each (node, timestamp), or None for a date that does not exist.

    `stamps` must be in the file's order.
    """
    builder.dated = True
    names = {stamp.zone for _, stamp in stamps}
    offsets_s = {name: _offset_s(name) if name else None for name in names}
    if "CDT" in names:
        offsets_s["CST"] = -6 * 3600  # so it is Chicago's, and not China's
    if (unknown := [name for name in names if offsets_s[name] is None]) and builder.zone is UTC:
        listed = " or ".join(sorted(f"in {name}" if name else "with no zone" for name in unknown))
        builder.assumptions.append(f"times {listed} are read as UTC; `zone` changes that")
    latest: dict[str, int] = {}
    for (node, stamp), stamp_year in zip(stamps, _years(stamps, year, builder), strict=True):
        if (midnight_ns := _midnight_ns(stamp_year, stamp.month, stamp.day)) is None:
            yield None
        elif (offset_s := offsets_s[stamp.zone]) is not None or builder.zone is UTC:
            yield midnight_ns + stamp.time_ns - (offset_s or 0) * S
        else:
            latest[node] = _local_to_unix_ns(
                midnight_ns + stamp.time_ns, builder.zone, latest.get(node)
            )
            yield latest[node]


def _years(
    stamps: Sequence[tuple[str, Timestamp]], first: int | None, builder: RecordBuilder
) -> list[int]:
    """The year of each timestamp. One with no year follows its node's last, or the line before."""
    if all(stamp.year for _, stamp in stamps):
        return [stamp.year or 0 for _, stamp in stamps]
    if first:
        return _carry_year(stamps, first, stamps[0][1].month)
    if written := next((stamp for _, stamp in stamps if stamp.year), None):
        builder.assumptions.append("lines with no year take that of the lines around them")
        return _carry_year(stamps, written.year or 0, written.month)
    builder.has_year = False
    years = _carry_year(stamps, _NON_LEAP_YEAR, stamps[0][1].month)
    leap_days = (y for y, (_, s) in zip(years, stamps, strict=True) if (s.month, s.day) == (2, 29))
    if leap := next(leap_days, None):
        return [year + _LEAP_YEAR - leap for year in years]
    builder.assumptions.append("no line has a year, so February has 28 days; `year` changes that")
    return years


def _carry_year(stamps: Sequence[tuple[str, Timestamp]], year: int, month: int) -> list[int]:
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
