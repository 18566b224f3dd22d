"""Parses the header of a log line, the part before its message, into a host name and a time."""

import re
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from testbed.faults.traces.names import is_address
from testbed.faults.traces.timestamps import (
    Timestamp,
    TimestampMatch,
    find_timestamp,
    find_uptime,
    nanoseconds,
)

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
_MINUTES = re.compile(r":(?<!\d{3}:)([0-5]\d):([0-5]\d)(?:([.,])(\d{1,9}))?", re.ASCII)
_UNIX = re.compile(r"([12]\d{9})\.(\d{1,9}) ", re.ASCII)  # journalctl -o short-unix
_PROMPT = re.compile(
    r"\s{0,8}(?:RP/[\w/]{1,20}:|[<\[])?(?:[\w.-]{1,40}@)?"
    rf"(?P<node>{_NAME}{{0,80}})"
    r"(?:[(: ][^#>$]{0,80})?[#>$\]] ?(?:sudo |do )?"
    r"(?:sho?w? log|dis\w{0,4} (?:log|trap)|dmesg|journalctl)"
)
_ZONE_STEP_NS = 15 * 60 * 10**9


class Header(NamedTuple):
    node: str | None
    stamp: Timestamp | None
    uptime_ns: int | None


def read_header(text: str, *, from_kernel: bool = False) -> Header:
    """Parse a header.

    A device's headers within one hour differ only in their minutes and seconds, so the rest is
    parsed once and cached.
    """
    if len(parts := _MINUTES.split(text)) == 6:
        before, minute, second, mark, fraction, after = parts
        if (unnumbered := before.lstrip("<>0123456789")).startswith(": "):  # as Cisco numbers them
            before = unnumbered
        on_the_hour = f"{before}:00:00{mark + '0' if mark else ''}{after}"
        node, stamp, uptime_ns = _parse(on_the_hour, from_kernel)
        if stamp:
            year, month, day, time_ns, zone = stamp
            time_ns += nanoseconds(int(minute) * 60 + int(second), fraction)
            return Header(node, Timestamp(year, month, day, time_ns, zone), uptime_ns)
    return _parse(text, from_kernel)


@lru_cache(maxsize=16_384)
def _parse(text: str, from_kernel: bool) -> Header:
    if match := _PRIORITY.match(text):
        text = text[match.end() :]
    uptime = find_uptime(text) if "[" in text else None
    stamp, uptime_ns = None, uptime[0] if uptime else None
    first = find_timestamp(text)
    if first and not _MINUTES.search(text, first.start, first.end):
        first = None  # as `dmesg -H` has it, with no seconds
    if first:
        stamp, start, end = first
        if second := find_timestamp(text, end):
            between = _WORD.findall(text, end, second.start)
            after = _leading_hostname(text[second.end :])
            return Header(
                _prefer_hostname(*map(_as_hostname, between), after),
                _choose_timestamp(first, second),
                uptime_ns,
            )
    elif uptime:
        _, start, end = uptime
    elif match := _UNIX.match(text):
        uptime_ns, (start, end) = nanoseconds(int(match[1]), match[2]), match.span()
    elif match := _SINCE_BOOT.search(text):
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups()[:4])
        uptime_ns = nanoseconds(((days * 24 + hours) * 60 + minutes) * 60 + seconds, match[5])
        start, end = match.span()
    else:
        return Header(None, None, None)
    # What follows dmesg's own time is a driver's name.
    is_dmesg = from_kernel and " kernel" not in text and (not first or "," in text[start:end])
    after = None if is_dmesg else _leading_hostname(text[end:])
    return Header(
        after or _prefer_hostname(*map(_as_hostname, reversed(_WORD.findall(text, 0, start)))),
        stamp,
        uptime_ns,
    )


def node_in_prompt(line: str) -> str | None:
    """The device's name, if the line is a prompt followed by a command that prints its log."""
    asks = " log" in line or " trap" in line or "dmesg" in line or "journalctl" in line
    match = _PROMPT.match(line) if asks else None
    return match["node"] if match else None


def _choose_timestamp(collector: TimestampMatch, device: TimestampMatch) -> Timestamp:
    """Choose between the collector's timestamp and the device's.

    The device's is finer and includes no delivery delay, but its clock may never have been set.
    """
    of_collector, of_device = collector.stamp, device.stamp
    days_apart = abs((of_device.month - of_collector.month) * 31 + of_device.day - of_collector.day)
    if 4 < days_apart < 12 * 31 - 4:
        return of_collector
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


def _leading_hostname(text: str) -> str | None:
    """The host name at the start of `text`. A word that ends in a colon is a program's tag."""
    for word in _WORD.findall(text)[:2] if text[:1] not in (":", "]") else ():
        if word.endswith(":"):
            return None
        if (name := _as_hostname(word)) or not _NOT_A_HOSTNAME.fullmatch(word):
            return name
    return None


@lru_cache(maxsize=65_536)
def _as_hostname(word: str) -> str | None:
    word = word.strip(":*.")
    return (
        intern(word) if _HOSTNAME.fullmatch(word) and not _NOT_A_HOSTNAME.fullmatch(word) else None
    )


def _prefer_hostname(*names: str | None) -> str | None:
    """The first name that is not an IP address, or else the first address."""
    return min(filter(None, names), key=is_address, default=None)
