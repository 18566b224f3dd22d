"""A journal as a file. It may have been anywhere since it was written, so every line is checked."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, lru_cache
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any, cast

from pydantic import TypeAdapter, ValidationError

from testbed import journal
from testbed.errors import InputError, quote
from testbed.journal import (
    FORMAT,
    SIMULATED_FORMAT,
    TYPES,
    Event,
    Fault,
    Forwarding,
    LinkNews,
    Probes,
    Steps,
    Trial,
    Wave,
)
from testbed.journal.telemetry import Counters, PortReading

_OPENING = re.compile(rb'\{"t_ns": -?\d+, "type": "([a-z-]+)"')
_STAMP = b'{"t_ns": '
_CHECKED = (Fault, Forwarding, LinkNews, PortReading, Probes, Steps, Wave)
_JOB_KEYS = ("ranks", "size_bytes", "ideal_step_ns")


def dump(events: Iterable[Event]) -> str:
    return "".join(event.to_json() + "\n" for event in events)


def retime(line: bytes, zero_ns: int) -> tuple[int, bytes]:
    """Count a running lab's line from time zero. Returns its time, and the line as it is stored.

    Most lines hold no time but their stamp, and it is ten times quicker not to parse those.
    """
    stamp, _, rest = line.partition(b",")
    t_ns = int(stamp.removeprefix(_STAMP)) - zero_ns
    if b'_ns"' in rest:
        return t_ns, dump(event.since(zero_ns) for event in journal.parse([line])).encode()
    return t_ns, b"%b%d,%b" % (_STAMP, t_ns, rest)


def load(path: Path) -> list[Event]:
    """A journal's events up to its last whole line. Unknown types and fields are skipped."""
    try:
        lines = path.read_bytes().splitlines(keepends=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    with suppress(ValueError):
        return _all_at_once(lines)
    events: list[Event] = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip() and (event := _validate(line)):
                _check_against(events[0] if events else event, event)
                events.append(event)
        except ValueError as error:
            if line.endswith(b"\n"):
                raise InputError(f"{path}:{number}: {error}") from None
    return events


def _all_at_once(lines: list[bytes]) -> list[Event]:
    """Parse all lines together, which is several times quicker but takes only known types."""
    kinds = [found[1] if (found := _OPENING.match(line)) else b"" for line in lines]
    by_kind = defaultdict(list)
    for kind, line in zip(kinds, lines, strict=True):
        by_kind[kind].append(line)
    if kinds[:1] != [b"trial"] or not TYPES.keys() >= {kind.decode() for kind in by_kind}:
        raise ValueError("it is something else")
    header, parsed = cast(Event, _validate(lines[0])), {}
    _check_against(header, header)
    for kind, its_lines in by_kind.items():
        cls = TYPES[kind.decode()]
        events = _validator(list[cls])(b"[%b]" % b",".join(its_lines), strict=True)  # type: ignore[valid-type]
        if len(events) != len(its_lines):
            raise ValueError("a line holds more or less than one event")
        for event in events if issubclass(cls, _CHECKED) else ():
            _check_against(header, event)
        parsed[kind] = iter(events)
    return [next(parsed[kind]) for kind in kinds]


def _validate(line: bytes) -> Event | None:
    try:
        if (cls := TYPES.get((record := json.loads(line))["type"])) is None:
            return None
        if cls is Trial and (version := record.get("format", FORMAT)) > SIMULATED_FORMAT:
            raise InputError(f"journal format {version} needs a newer flap-testbed")
        event: Event = _validator(cls)(line, strict=True)
    except ValidationError as error:
        cause = error.errors()[0]
        field = ".".join(map(str, cause["loc"]))
        raise InputError(f"not a journal event: {field}: {cause['msg'].lower()}") from None
    except (json.JSONDecodeError, KeyError, TypeError, RecursionError):
        raise InputError("not a journal event") from None
    return event


@cache
def _validator(cls: Any) -> Callable[..., Any]:
    return TypeAdapter(cls).validator.validate_json


def _check_against(header: Event, event: Event) -> None:
    if not isinstance(header, Trial):
        raise InputError('the journal does not open with a "trial" event')
    if event is header:
        sizes = [
            job.get(key, 0)
            for name, job in header.jobs.items()
            for key in _JOB_KEYS[: 1 if header.job_kinds.get(name) == "command" else None]
        ]
        rates = [rate_bps for _, _, rate_bps in header.links.values()] or [0]
        if min(header.duration_ns, *sizes, *rates) <= 0:
            raise InputError("the trial's duration, links and jobs must all have a size")
        _check_addresses((a for addresses in header.hosts.values() for a in addresses), IPv4Address)
        _check_hosts(header)
    links = event.links if isinstance(event, Fault) else []
    if isinstance(event, Forwarding):
        links = [link for its_links in event.routes.values() for link in its_links]
        _check_addresses(event.routes, IPv4Network)
    for link in (
        [event.link] if isinstance(event, LinkNews | Wave | PortReading | Probes) else links
    ):
        if link not in header.links:
            raise InputError(f"the trial has no link {quote(link)}")
    if isinstance(event, Steps) and not 0 < event.count <= event.t_ns - event.start_ns:
        raise InputError("a run of steps must have a count and a length")
    if isinstance(event, PortReading | Probes):
        _check_reading(header, event)


def _check_hosts(header: Trial) -> None:
    """The header's two lists of hosts may be missing, but may not disagree."""
    cabled = {node for ends in header.links.values() for node in ends[:2]}
    placed = {host for hosts in header.job_hosts.values() for host in hosts}
    if (
        unknown := {link for nics in header.pinned_nics.values() for nic in nics for link in nic}
        - header.links.keys()
    ):
        raise InputError(f"the trial has no link {quote(min(unknown))}")
    if strays := (header.hosts.keys() - cabled) | (placed - (header.hosts.keys() or cabled)):
        raise InputError(f"the trial has no host {quote(min(strays))}")


def _check_reading(header: Trial, event: PortReading | Probes) -> None:
    node = event.sender if isinstance(event, Probes) else event.node
    if node not in header.links[event.link][:2]:
        raise InputError(f"{quote(node)} is not an end of {quote(event.link)}")
    counts = [event.t_ns]
    if isinstance(event, Probes):
        counts += (*event.sent_ns, *event.left_ns, *event.received_ns, *event.lost_ns)
    elif isinstance(event, Counters):
        counts += (value for value in vars(event).values() if isinstance(value, int))
    if max(map(abs, counts)) >> 62:
        raise InputError("a count or a time is too large to be real")


def _check_addresses(texts: Iterable[str], parse: type) -> None:
    for text in texts:
        _check_address(text, parse)


@lru_cache(maxsize=1 << 16)
def _check_address(text: str, parse: type) -> None:
    try:
        parse(text)
    except ValueError:
        raise InputError(f"{quote(text)} is not an address") from None
