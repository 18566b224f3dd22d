"""A file of any of the formats, or of several, as readings. Its name says nothing of which."""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from testbed.errors import InputError, printable
from testbed.health.optics.formats import eos, ethtool, mlxlink
from testbed.health.optics.formats.transcript import Output, clean, label, outputs
from testbed.health.optics.reading import Reading
from testbed.text.decoding import decode

MOST_BYTES, MOST_LINES, MOST_PORTS = 16 << 20, 500_000, 10_000
STDIN = "-"

# At the start of a line, or wherever `cat` left it after a file that lacks a last newline.
_JSON_START = re.compile(
    r'^(?:\[\s{0,9})?\{\s*(?:["}]|\Z)|\{\s{0,9}"(?:result|status|interfaces)"', re.MULTILINE
)
_FORMATS = "`ethtool -m`, `mlxlink -m -c` or EOS `show interfaces transceiver [detail]`"


def read_file(file: str) -> list[Reading]:
    try:
        if file == STDIN:
            return parse(sys.stdin.buffer.read(MOST_BYTES + 1), "stdin")
        with Path(file).open("rb") as stream:
            return parse(stream.read(MOST_BYTES + 1), file)
    except InputError as error:
        raise InputError(f"{printable(file)}: {error}") from None
    except OSError as error:
        raise InputError(f"{printable(file)}: cannot be read: {error.strerror}") from None


def parse(data: bytes, file: str) -> list[Reading]:
    """Read a file's content. A port that the text does not name is named after `file`."""
    name = Path(file).stem
    if len(data) > MOST_BYTES:
        raise _too_large(f"{MOST_BYTES >> 20} MiB")
    if max(data.count(b"\n"), data.count(b"\r")) > MOST_LINES:
        raise _too_large(f"{MOST_LINES:,} lines")
    if not (text := clean(decode(data, file))).strip():
        raise InputError(f"is empty; expected the output of {_FORMATS}")
    found = (replace(it, device=part.device) for part in outputs(text) for it in _read(part))
    readings = list(islice(found, MOST_PORTS + 1))
    if len(readings) > MOST_PORTS:
        raise _too_large(f"{MOST_PORTS:,} ports")
    if not readings:
        raise InputError(f"has no module in it; expected the output of {_FORMATS}")
    nameless = [n for n, reading in enumerate(readings) if not reading.port]
    for place, n in enumerate(nameless, 1):
        readings[n] = replace(readings[n], port=f"{name}#{place}" if nameless[1:] else name)
    return readings


def _read(output: Output) -> Iterator[Reading]:
    if not (output.tool or any(output.lines)):
        return
    text, prose, at = "\n".join(output.lines), [], 0
    while start := _JSON_START.search(text, at):
        prose.append(before := text[at : start.start()])
        document, at = _document(text, start.start(), output.first_line)
        port = output.port or label(before.rstrip().rpartition("\n")[2]) or ""
        for one in document if isinstance(document, list) else [document]:
            if isinstance(one, dict):
                yield from (replace(it, port=port) for it in mlxlink.read_json(one))
                yield from eos.read_json(one)
    if prose:
        output = Output(output.first_line, lines="\n".join([*prose, text[at:]]).split("\n"))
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
