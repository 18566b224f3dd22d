"""Finds timestamps in text, as written. `unix_time` supplies a missing year or zone."""

import re
from datetime import datetime
from typing import NamedTuple

from testbed.spec.units import S

EPOCH = datetime(1970, 1, 1)
DAY_NS = 86_400 * S
MIN_UNIX_TIME_NS = 10**9 * S
"""A time greater than this, about 31 years, is taken for a Unix time."""

# Hours east of UTC. CST and IST are each in use for several zones, and so are not here.
_ZONES_AT = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "MDT",
    -5: "EST CDT",
    -4: "EDT",
    -3: "BRT",
    0: "Z UTC GMT WET",
    1: "CET MET MEZ WEST BST",
    2: "CEST MEST MESZ EET SAST",
    3: "EEST MSK",
    8: "HKT SGT AWST",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
ZONES = {name: hours for hours, names in _ZONES_AT.items() for name in names.split()}
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_YEAR = r"(?:19|2[01])\d\d"
_NOT_ZONES = "BGP|BFD|ZEBRA|OSPF|ISIS|MGMTD|PIM|LDP|RIP|VRRP|PBR|INFO|WARN|ERROR|DEBUG"
_STAMP = re.compile(
    rf"""(?<![0-9A-Za-z])
    (?: ({_YEAR})[-/](\d\d?)[-/](\d\d?)(?:T|\ {{1,2}})       # 2025-03-04T
      | [IWEF]({_YEAR})?([01]?\d)([0-3]\d)\ (?=[\d:]{{8}}\.) # E0304, as PyTorch has it
      | (?:({_YEAR})\ )?((?i:{"|".join(MONTHS)}))[a-z]{{0,6}}  # [2025] Mar  4 [2025]
        \ {{1,2}}(\d\d?),?\ {{1,2}}(?:({_YEAR}),?\ )? )
    (\d\d?):(\d\d)(?::(\d\d)
      (?:(?:[.,]|:(?=\d{{3}}\b)|\ (?=\d{{6}}\ \[))            # H3C has a colon, and OpenSM a space
        (\d{{1,9}})(?:\.\d\b)?)?)?                            # Huawei ends with a further digit
    (?:\ ?([AP]M)\b)?
    (?: \ ?(?:UTC|GMT)?([-+]\d\d(?::?\d\d)?)(?!\d)
      | \ ?({"|".join(ZONES)}|CST|IST)(?![\w.-])
      | \ (?!{_NOT_ZONES})([A-Z]{{3,5}})(?=\ ?:) )?          # Cisco's zones are free text
    (?:\ ({_YEAR})(?=[\ \]]|$))?                              # as `date` has it
    """,
    re.VERBOSE | re.ASCII,
)
_UPTIME = re.compile(r"\[ {0,8}(\d{1,10})\.(\d{1,9})(?: <[ \d.]{1,20}>)?\]", re.ASCII)


class Timestamp(NamedTuple):
    year: int | None
    month: int
    day: int
    time_ns: int
    """The time since midnight."""
    zone: str | None
    """An abbreviation, or an offset such as `+01:00`."""


class TimestampMatch(NamedTuple):
    """A timestamp, and where it starts and ends in the text."""

    stamp: Timestamp
    start: int
    end: int


def find_timestamp(text: str, start: int = 0) -> TimestampMatch | None:
    if not (match := _STAMP.search(text, start)):
        return None
    groups = match.groups()
    year, month, day = groups[:3] if groups[0] else groups[3:6]
    before, name, named_day, between, *rest = groups[6:]
    hour, minute, second, fraction, am_pm, offset, known, unknown, after = rest
    hours = int(hour) % 12 + 12 * (am_pm == "PM") if am_pm else int(hour)
    if hours > 23 or minute > "59" or (second or "") > "60":
        return None
    year = year or before or between or after
    stamp = Timestamp(
        int(year) if year else None,
        int(month) if month else MONTHS.index(name.lower()) + 1,
        int(day or named_day),
        nanoseconds(hours * 3600 + int(minute) * 60 + int(second or 0), fraction),
        offset or known or unknown,
    )
    return TimestampMatch(stamp, *match.span())


def parse_timestamp(text: str) -> Timestamp | None:
    """Parse text that is only a date, with an optional weekday and time."""
    text = re.sub(r"^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? ", "", " ".join(text.split()))
    text = text.upper() if ":" in text and text[:1].isdigit() else text
    text = text if ":" in text else f"{text} 00:00"
    found = find_timestamp(text)
    return found.stamp if found and (found.start, found.end) == (0, len(text)) else None


def find_uptime(text: str) -> re.Match[str] | None:
    """Find the kernel's `[  12.345678]`. The groups are its seconds and their fraction."""
    return _UPTIME.search(text)


def nanoseconds(seconds: int, fraction: str | None) -> int:
    return seconds * S + (int(fraction.ljust(9, "0")) if fraction else 0)
