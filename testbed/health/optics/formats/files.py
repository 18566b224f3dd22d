"""Reads a file of optics output in any of the formats, or several, recognised by content."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from testbed.errors import InputError, printable
from testbed.health.optics.formats import (
    breakouts,
    eos,
    eos_dom,
    ethtool,
    ios,
    junos,
    mlxlink,
    nxos,
    sonic,
    sonic_status,
    unread,
)
from testbed.health.optics.formats.documents import take_documents
from testbed.health.optics.formats.transcript import CommandOutput, clean, split_commands
from testbed.health.optics.formats.values import MAX_PORTS, UnreadableError
from testbed.health.optics.reading import Reading
from testbed.text.decoding import DamagedTextError, decode

MAX_BYTES, MAX_LINES = 16 << 20, 500_000
STDIN = "-"

_TEXT_READERS: tuple[Callable[[CommandOutput], Iterator[Reading]], ...] = (
    sonic.read,
    sonic_status.read,
    junos.read,  # these come before ethtool, which has some of their labels
    ethtool.read,
    eos.read,
    ios.read,
    mlxlink.read,
    nxos.read,
    eos_dom.read,
)
_JSON_READERS: tuple[Callable[[Mapping[str, Any]], Iterator[Reading]], ...] = (
    ethtool.read_json,
    mlxlink.read_json,
    eos.read_json,
    nxos.read_json,
    junos.read_json,
)
_MAX_WRAPPERS = 8
"""How deep in lists and objects an API's reply may hold a command's output."""


def read_file(file: str) -> list[Reading]:
    try:
        if file == STDIN:
            return parse(sys.stdin.buffer.read(MAX_BYTES + 1), "stdin")
        with Path(file).open("rb") as stream:
            return parse(stream.read(MAX_BYTES + 1), file)
    except DamagedTextError:
        raise
    except InputError as error:
        raise InputError(f"{printable(file)}: {error}") from None
    except OSError as error:
        raise InputError(f"{printable(file)}: cannot be read: {error.strerror}") from None


def parse(data: bytes, file: str) -> list[Reading]:
    """Read a file's content. A port that the text does not name is named after `file`."""
    name = Path(file).stem
    if len(data) > MAX_BYTES:
        raise _too_large(f"{MAX_BYTES >> 20} MiB")
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
        raise _too_large(f"{MAX_LINES:,} lines")
    if not (text := clean(decode(data, file))).strip():
        raise InputError(f"is empty; expected {unread.FORMATS}")
    found = (
        replace(reading, device=part.device)
        for part in split_commands(text)
        for reading in _read(part)
    )
    readings = list(islice(found, MAX_PORTS + 1))
    if len(readings) > MAX_PORTS:
        raise _too_large(f"{MAX_PORTS:,} ports")
    if not readings:
        raise unread.no_module(text)
    readings = sonic_status.join_to_readings(readings)
    nameless = [n for n, reading in enumerate(readings) if not reading.port]
    for number, n in enumerate(nameless, 1):
        readings[n] = replace(readings[n], port=f"{name}#{number}" if nameless[1:] else name)
    return list(breakouts.share_cages(readings))


def _read(output: CommandOutput) -> Iterator[Reading]:
    if not (output.tool or output.text.strip()):
        return
    whole = output.text
    for content, line, echoed in take_documents(output):
        output.tool = None  # it printed something, so empty text is no failure
        try:
            for reading in _read_json(content, line):
                yield replace(reading, port=reading.port or output.port or echoed or "")
        except UnreadableError as error:
            raise InputError(f"in the data from line {line}: {error}") from None
    try:
        for reader in _TEXT_READERS:
            yield from reader(output)
    except UnreadableError as error:
        raise output.error(str(error)) from None
    unread.refuse_readings_left(output, whole)


def _read_json(content: object, line: int, depth: int = 0) -> Iterator[Reading]:
    if not content:
        return
    if isinstance(content, dict):
        for reader in _JSON_READERS:
            if readings := list(islice(reader(content), MAX_PORTS + 1)):
                yield from readings
                return
    if depth == _MAX_WRAPPERS:
        unread.refuse_document(content, line)
    elif isinstance(content, dict):
        unread.refuse_document(list(content), line)
        for inner in content.values():
            yield from _read_json(inner, line, depth + 1)
    elif isinstance(content, list):
        for inner in content:
            yield from _read_json(inner, line, depth + 1)


def _too_large(limit: str) -> InputError:
    return InputError(f"is past the limit of {limit}; split it by device")
