"""Parses the header of a log line, the part before its message, into a host name and a time.

Lines that differ only in their digits have these in the same places. So the slow search is made
once, and gives a `HeaderLayout` that reads all such lines quickly.
"""

import re
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import lru_cache
from itertools import islice
from sys import intern
from typing import NamedTuple

from testbed.fabric.spellings import is_address
from testbed.faults.traces.timestamps import (
    DAY_NS,
    EPOCH,
    Timestamp,
    TimestampMatch,
    find_timestamp,
    find_uptime,
    nanoseconds,
)
from testbed.spec.units import S

_PRIORITY = re.compile(r"(?:\d{1,5} )?<\d{1,3}>(?:1 )?")  # with the length that TCP puts first
_WORD = re.compile(r'[^\s,;|"]+')  # a collector may export its fields as a table
_NAME = r"\w[\w\u0300-\u036f.-]"  # with the accents that macOS stores apart from their letters
_HOSTNAME = re.compile(_NAME + r"{0,252}|[0-9a-fA-F]{0,4}:[0-9a-fA-F]{0,4}:[0-9a-fA-F:]{1,30}")
_NOT_A_HOSTNAME = re.compile(
    r"\d+|Mon|Tue|Wed|Thu|Fri|Sat|Sun|DST|kernel|kern"
    r"|(?i:(\w+\.)?(emerg|alert|crit|err|error|warn|warning|notice|info|debug))"
)
# A switch with no calendar counts from its start: `00:01:02:` and `0d00h01m02s:`.
_SINCE_BOOT = re.compile(
    r"(?<!\S)(?:(\d{1,4})d)?(\d\d)[:h](\d\d)[:m](\d\d)(?:\.(\d{1,9}))?s?:", re.ASCII
)
_MINUTES = re.compile(r"(?<!\d{3}):(\d\d:\d\d)(?:(?:[.,:]| (?=\d{6}))(\d{1,9}))?", re.ASCII)
_MINUTES_NS = {f"{m:02}:{s:02}": (m * 60 + s) * S for m in range(60) for s in range(61)}
_PROSE = re.compile(r"[A-Za-z] [a-z]+:? ")
_UNIX = re.compile(r"([12]\d{9})\.(\d{1,9}) ", re.ASCII)  # journalctl -o short-unix
_PROMPT = re.compile(
    r"\s{0,8}(?:RP/[\w/]{1,20}:|[<\[])?(?:[\w.-]{1,40}@)?"
    rf"(?P<node>{_NAME}{{0,80}})"
    r"(?:[(: ][^#>$]{0,80})?[#>$\]] ?(?:sudo |do )?"
    r"(?:sho?w? log|dis\w{0,4} (?:log|trap)|dmesg|journalctl)"
)
_SEARCH = re.compile(
    r"\s{0,8}(?:[<\[][^\]>]{1,80}[\]>][#$]?|[\w@:/~.()-]{0,120}[#>$]) ?(?:sudo |do |run )?"
    r"(?:sho?w?|dis\w{0,4}|dmesg|journalctl|[ez]{0,2}grep|z?cat|tail) "
)
_ZONE_STEP_NS = 15 * 60 * 10**9
_NOWHERE = slice(0, 0)


class Header(NamedTuple):
    node: str | None
    stamp: Timestamp | None
    uptime_ns: int | None


class HeaderLayout(NamedTuple):
    """Where a header has its host name, and how its times are read."""

    node: slice = _NOWHERE
    stamp: Callable[[str], Timestamp | None] | None = None
    uptime_ns: Callable[[str], int] | None = None

    def read(self, line: str) -> Header:
        stamp = self.stamp(line) if self.stamp else None
        uptime_ns = self.uptime_ns(line) if self.uptime_ns else None
        return Header(intern(line[self.node]) or None, stamp, uptime_ns)


def read_header(text: str, *, from_kernel: bool = False) -> Header:
    return find_header_layout(text, from_kernel=from_kernel).read(text)


def find_header_layout(text: str, *, from_kernel: bool = False) -> HeaderLayout:
    begin = match.end() if (match := _PRIORITY.match(text)) else 0
    stamp = uptime_ns = None
    if uptime := find_uptime(text):
        uptime_ns = _seconds_reader(uptime)
    first = find_timestamp(text, begin)
    if first and (stamp := _stamp_reader(text, first)):
        _, start, end = first
        second = find_timestamp(text, end)
        if second and (of_device := _stamp_reader(text, second)):
            names = [*_hostnames(text, end, second.start), *_leading_hostname(text, second.end)]
            return HeaderLayout(_prefer_hostname(text, names), _either(stamp, of_device), uptime_ns)
    elif uptime:
        start, end = uptime.span()
    elif match := _UNIX.match(text, begin):
        stamp, (start, end) = _unix_reader(match), match.span()
    elif match := _SINCE_BOOT.search(text, begin):
        uptime_ns, (start, end) = _since_boot_reader(match.start()), match.span()
    else:
        return HeaderLayout()
    # What follows dmesg's own time is a driver's name.
    is_dmesg = from_kernel and " kernel" not in text and (not stamp or "," in text[start:end])
    after = [] if is_dmesg else _leading_hostname(text, end)
    node = _prefer_hostname(text, after or reversed(_hostnames(text, begin, start)))
    return HeaderLayout(node, stamp, uptime_ns)


def leading_header(line: str) -> Header | None:
    """The header of any line that starts with a time. A time inside a banner is ignored."""
    found = find_timestamp(line[:160])
    if found and (found.start > 80 or _PROSE.search(line, 0, found.start)):
        return None
    header = read_header(line[: found.end + 80 if found else 40])
    return header if header.stamp or header.uptime_ns is not None else None


def is_log_entry(line: str) -> bool:
    """Whether a line starts with a time, and has words after it."""
    found = find_timestamp(line[:160])
    return bool(leading_header(line)) and any(map(str.isalpha, line[found.end if found else 0 :]))


def node_in_prompt(line: str) -> str | None:
    """The device's name, if the line is a prompt followed by a command that prints its log."""
    asks = " log" in line or " trap" in line or "dmesg" in line or "journalctl" in line
    match = _PROMPT.match(line) if asks else None
    return match["node"] if match else None


def is_typed(line: str) -> bool:
    """Whether a line is a prompt and a command that prints a log. Its filter may quote a message.

    A console may print a real message after it, which has a time.
    """
    return bool(_SEARCH.match(line)) and not find_timestamp(line)


def _choose_timestamp(of_collector: Timestamp, of_device: Timestamp) -> Timestamp:
    """Choose between the collector's timestamp and the device's.

    The device's is finer and includes no delivery delay, but its clock may never have been set.
    """
    days_apart = abs((of_device.month - of_collector.month) * 31 + of_device.day - of_collector.day)
    if 4 < days_apart < 12 * 31 - 4:
        return of_collector
    if of_device.year and of_device.zone:
        return of_device
    lag_ns = (
        of_collector.time_ns - of_device.time_ns + _ZONE_STEP_NS // 2
    ) % _ZONE_STEP_NS - _ZONE_STEP_NS // 2
    if (
        of_device.zone is None
        and of_collector.zone is not None
        and abs(lag_ns) < _ZONE_STEP_NS // 10
    ):
        return of_collector._replace(
            time_ns=of_collector.time_ns - lag_ns
        )  # whichever zone the device is in
    year = of_collector.year and of_collector.year + round(
        (of_collector.month - of_device.month) / 12
    )
    return of_device._replace(year=of_device.year or year, zone=of_device.zone or of_collector.zone)


def _stamp_reader(text: str, found: TimestampMatch) -> Callable[[str], Timestamp | None] | None:
    """A reader of timestamps in this place, or None if they have no seconds, as in `dmesg -H`."""
    if not (match := _MINUTES.search(text, found.start, found.end)):
        return None
    hour, zone = slice(found.start, match.start()), slice(match.end(), found.end)
    minutes, fraction = slice(*match.span(1)), slice(*match.span(2))
    unit_ns = 10 ** (9 - len(match[2])) if match[2] else 0

    def read(line: str) -> Timestamp | None:
        stamp, time_ns = _on_the_hour(line[hour], line[zone]), _MINUTES_NS.get(line[minutes])
        if stamp is None or time_ns is None:
            return None
        year, month, day, hour_ns, zone_name = stamp
        time_ns += hour_ns + int(line[fraction]) * unit_ns if unit_ns else hour_ns
        return tuple.__new__(Timestamp, (year, month, day, time_ns, zone_name))

    return read


@lru_cache(maxsize=16_384)
def _on_the_hour(hour: str, zone: str) -> tuple[int | None, int, int, int, str | None] | None:
    """A `Timestamp`'s fields, as a plain tuple, which Python unpacks much sooner."""
    found = find_timestamp(f"{hour}:00:00.0{zone}")
    return found.stamp[:] if found else None


def _either(
    of_collector: Callable[[str], Timestamp | None], of_device: Callable[[str], Timestamp | None]
) -> Callable[[str], Timestamp | None]:
    def read(line: str) -> Timestamp | None:
        first, second = of_collector(line), of_device(line)
        return _choose_timestamp(first, second) if first and second else first

    return read


def _seconds_reader(match: re.Match[str]) -> Callable[[str], int]:
    """A reader of a count of seconds, whose whole and fractional parts are the match's groups."""
    whole, fraction = slice(*match.span(1)), slice(*match.span(2))
    unit_ns = 10 ** (9 - len(match[2]))
    return lambda line: int(line[whole] + line[fraction]) * unit_ns


def _unix_reader(match: re.Match[str]) -> Callable[[str], Timestamp]:
    unix_ns = _seconds_reader(match)

    def read(line: str) -> Timestamp:
        days, time_ns = divmod(unix_ns(line), DAY_NS)
        date = EPOCH + timedelta(days)
        return Timestamp(date.year, date.month, date.day, time_ns, "Z")

    return read


def _since_boot_reader(start: int) -> Callable[[str], int]:
    def read(line: str) -> int:
        match = _SINCE_BOOT.match(line, start)
        assert match
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups()[:4])
        return nanoseconds(((days * 24 + hours) * 60 + minutes) * 60 + seconds, match[5])

    return read


def _leading_hostname(text: str, start: int) -> list[slice]:
    """The host name at `start`, if there is one. A word that ends in a colon is a program's tag."""
    if text[start : start + 1] in (":", "]"):
        return []
    for word in islice(_WORD.finditer(text, start), 2):
        if word[0].endswith(":"):
            break
        if (name := _hostnames(text, *word.span())) or not _NOT_A_HOSTNAME.fullmatch(word[0]):
            return name
    return []


def _hostnames(text: str, start: int, end: int) -> list[slice]:
    """The places of the words between `start` and `end` that could be host names."""
    places = []
    for word in _WORD.finditer(text, start, end):
        name = word[0].strip(":*.")
        if _HOSTNAME.fullmatch(name) and not _NOT_A_HOSTNAME.fullmatch(name):
            at = text.index(name, word.start())
            places.append(slice(at, at + len(name)))
    return places


def _prefer_hostname(text: str, places: Iterable[slice]) -> slice:
    """The first name that is not an IP address, or else the first address."""
    return min(places, key=lambda place: is_address(text[place]), default=_NOWHERE)
