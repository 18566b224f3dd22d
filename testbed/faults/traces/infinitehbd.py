"""Reads the InfiniteHBD trace: a JSON list of the starts and ends of servers' faults, in days.

It is published at github.com/stepfun-ai/InfiniteHBD-Trace.
"""

import json
import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from testbed.errors import InputError, quote
from testbed.faults.traces.pairing import NO_DOWN
from testbed.faults.traces.record import LineError, Outage, RecordBuilder
from testbed.faults.traces.timestamps import DAY_NS
from testbed.spec import replay as limits
from testbed.spec.units import US

_LINK_CLASSES = ("parameter plane cable", "nic")
_KEYS = ("node_id", "event_time", "event_type", "fault_type")
_SPACE = re.compile(r"\s*")
_MAX_DAYS = 100_000


class _Event(NamedTuple):
    t_ns: int
    is_end: bool
    line: int
    fault: tuple[str, str, str, str]
    """The server, level, class and description, which a fault's start and end share."""


def read_infinitehbd(text: str, builder: RecordBuilder) -> None:
    if len(text) > limits.JSON_BYTES:
        raise InputError(f"larger than the limit of {limits.JSON_BYTES >> 20} MiB for JSON")
    text = text.replace("\r\n", "\n").replace("\r", "\n")  # so that errors count lines rightly
    open_faults: dict[tuple[str, ...], deque[_Event]] = defaultdict(deque)
    for event in sorted(_event(line, item) for line, item in _items(text)):
        node, *fault_type = event.fault
        starts = open_faults[node, *map(_normalize, fault_type)]
        if not event.is_end:
            starts.append(event)
        elif starts:
            start = starts.popleft()
            builder.faults.append(_outage(start, event.t_ns - start.t_ns))
        else:
            builder.skip(event.line, NO_DOWN)
            builder.times_ns.append(event.t_ns)
    builder.faults += [_outage(start, None) for starts in open_faults.values() for start in starts]


def _normalize(text: str) -> str:
    """Normalize text for comparison, keeping only its letters and digits."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _items(text: str) -> Iterator[tuple[int, Any]]:
    """Yield each item of the JSON list with its line number."""
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise LineError(error.lineno, f"not valid JSON, or cut short: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(
            "not a trace: its JSON is nested too deeply, or has a vast number"
        ) from None
    if not (isinstance(document, list) and document):
        raise InputError(f"a JSON trace is a list of events, each with {', '.join(_KEYS)}")
    decoder, line, counted, position = json.JSONDecoder(), 1, 0, text.index("[")
    for item in document:
        start = _skip_whitespace(text, position + 1)
        line, counted = line + text.count("\n", counted, start), start
        yield line, item
        position = _skip_whitespace(text, decoder.raw_decode(text, start)[1])


def _skip_whitespace(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _event(line: int, item: Any) -> _Event:
    fields = _fields(item)
    if missing := [key for key in _KEYS if fields.get(key) in (None, "")]:
        raise LineError(line, f"this event has no {missing[0]}, as the InfiniteHBD trace's have")
    node, time, phase, fault_type = (fields[key] for key in _KEYS)
    if (phase := str(phase).strip().lower()) not in ("fault_start", "fault_end"):
        raise LineError(line, f"event_type {quote(phase)} is neither fault_start nor fault_end")
    try:
        days = float(str(time))
    except ValueError:
        days = -1
    if not 0 <= days <= _MAX_DAYS:
        raise LineError(line, f"event_time {quote(time)} is not a number of days")
    details = _fields(fault_type) or {"desc": fault_type}
    level, fault_class, cause = (
        str(details.get(k) or "").strip() for k in ("level", "class", "desc")
    )
    t_ns = round(days * (DAY_NS // US)) * US
    return _Event(t_ns, phase == "fault_end", line, (str(node).strip(), level, fault_class, cause))


def _fields(item: Any) -> dict[str, Any]:
    return {key.lower(): value for key, value in item.items()} if isinstance(item, dict) else {}


def _outage(start: _Event, duration_ns: int | None) -> Outage:
    node, level, fault_class, cause = start.fault
    category = "/".join(filter(None, (level, fault_class)))
    outage = Outage(node, None, start.t_ns, duration_ns, start.line, cause, category)
    return outage if fault_class.lower() in _LINK_CLASSES else outage._replace(scope="node")
