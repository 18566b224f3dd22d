"""A journal as a file. It may have been anywhere since it was written, so every line is checked."""

import json
from collections.abc import Callable, Iterable
from functools import cache
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from testbed.errors import InputError, quote
from testbed.journal import FORMAT, TYPES, Event, Fault, Forwarding, LinkNews, Trial

_JOB_KEYS = ("ranks", "size_bytes", "ideal_step_ns")


def dump(events: Iterable[Event]) -> str:
    return "".join(event.to_json() + "\n" for event in events)


def load(path: Path) -> list[Event]:
    """Types and fields that this release does not know are passed over."""
    events: list[Event] = []
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip() and (event := _validate(line)):
                        _check_against(events[0] if events else event, event)
                        events.append(event)
                except ValueError as error:
                    raise InputError(f"{path}:{number}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if not events:
        raise InputError(f"{path}: the journal is empty")
    return events


def _validate(line: bytes) -> Event | None:
    try:
        record = json.loads(line)
        if (cls := TYPES.get(record["type"])) is None:
            return None
        if cls is Trial and record.get("format", FORMAT) > FORMAT:
            raise InputError(f"journal format {record['format']} needs a newer flap-testbed")
        event: Event = _adapter(cls).validate_json(line, strict=True)
    except ValidationError as error:
        cause = error.errors()[0]
        field = ".".join(map(str, cause["loc"]))
        raise InputError(f"not a journal event: {field}: {cause['msg'].lower()}") from None
    except (json.JSONDecodeError, KeyError, TypeError, RecursionError):
        raise InputError("not a journal event") from None
    return event


@cache
def _adapter(cls: Any) -> TypeAdapter[Any]:
    return TypeAdapter(cls)


def _check_against(header: Event, event: Event) -> None:
    if not isinstance(header, Trial):
        raise InputError('the journal does not open with a "trial" event')
    if event is header:
        sizes = [job.get(key, 0) for job in header.jobs.values() for key in _JOB_KEYS]
        rates = [rate_bps for _, _, rate_bps in header.links.values()] or [0]
        if min(header.duration_ns, *sizes, *rates) <= 0:
            raise InputError("the trial's duration, links and jobs must all have a size")
        _check_addresses((a for addresses in header.hosts.values() for a in addresses), IPv4Address)
    links = event.links if isinstance(event, Fault) else []
    if isinstance(event, Forwarding):
        links = [link for its_links in event.routes.values() for link in its_links]
        _check_addresses(event.routes, IPv4Network)
    for link in [event.link] if isinstance(event, LinkNews) else links:
        if link not in header.links:
            raise InputError(f"the trial has no link {quote(link)}")


def _check_addresses(texts: Iterable[str], parse: Callable[[str], object]) -> None:
    for text in texts:
        try:
            parse(text)
        except ValueError:
            raise InputError(f"{quote(text)} is not an address") from None
