"""Reads a file of optics output in any of the formats, or several, recognised by content."""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from testbed.errors import InputError, printable
from testbed.health.optics.formats import eos, ethtool, mlxlink
from testbed.health.optics.formats.transcript import (
    CommandOutput,
    clean,
    echoed_port,
    split_commands,
)
from testbed.health.optics.reading import Reading
from testbed.text.decoding import DamagedTextError, decode

MAX_BYTES, MAX_LINES, MAX_PORTS = 16 << 20, 500_000, 10_000
STDIN = "-"

# At the start of a line, or wherever `cat` left it after a file that lacks a last newline.
_JSON_START = re.compile(
    r'^(?:\[\s{0,9})?\{\s*(?:["}]|\Z)|\{\s{0,9}"(?:result|status|interfaces)"', re.MULTILINE
)
_FORMATS = "`ethtool -m`, `mlxlink -m -c` or EOS `show interfaces transceiver [detail]`"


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
        raise InputError(f"is empty; expected the output of {_FORMATS}")
    found = (
        replace(reading, device=part.device)
        for part in split_commands(text)
        for reading in _read(part)
    )
    readings = list(islice(found, MAX_PORTS + 1))
    if len(readings) > MAX_PORTS:
        raise _too_large(f"{MAX_PORTS:,} ports")
    if not readings:
        raise InputError(f"has no module in it; expected the output of {_FORMATS}")
    nameless = [n for n, reading in enumerate(readings) if not reading.port]
    for number, n in enumerate(nameless, 1):
        readings[n] = replace(readings[n], port=f"{name}#{number}" if nameless[1:] else name)
    return readings


def _read(output: CommandOutput) -> Iterator[Reading]:
    if not (output.tool or any(output.lines)):
        return
    text, plain_text, at = "\n".join(output.lines), [], 0
    while start := _JSON_START.search(text, at):
        plain_text.append(before := text[at : start.start()])
        document, at = _document(text, start.start(), output.first_line)
        port = output.port or echoed_port(before.rstrip().rpartition("\n")[2]) or ""
        for entry in document if isinstance(document, list) else [document]:
            if isinstance(entry, dict):
                yield from (replace(reading, port=port) for reading in mlxlink.read_json(entry))
                yield from eos.read_json(entry)
    if plain_text:
        output = CommandOutput(
            output.first_line, lines="\n".join([*plain_text, text[at:]]).split("\n")
        )
    for reader in (ethtool.read, eos.read, mlxlink.read):
        yield from reader(output)


def _document(text: str, start: int, first_line: int) -> tuple[object, int]:
    try:
        return json.JSONDecoder().raw_decode(text, start)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"line {line}: its JSON is damaged or cut short: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError("its JSON is nested too deeply, or has too long a number") from None


def _too_large(limit: str) -> InputError:
    return InputError(f"is past the limit of {limit}; split it by device")
