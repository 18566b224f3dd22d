"""Turns the bytes of a user's file into text. charset-normalizer chooses the encoding.

A file may be UTF-8, Windows-1252, or UTF-16 with a byte order mark. The first two agree on ASCII,
so the library is asked about each run of other bytes by itself. A name is therefore spelt the same
whatever else its file holds, and a damaged byte changes no other name.
"""

import io
import math
import re
from collections.abc import Generator
from functools import lru_cache
from typing import TYPE_CHECKING

from testbed.errors import LineError

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BYTE_FOR_BYTE = "latin_1"
_NOT_ASCII = re.compile(r"[\x80-\xff][\x80-\xff]*")  # `re` finds this faster than it does with +


def decode(data: bytes) -> str:
    return "".join(decode_lines(io.BufferedReader(io.BytesIO(data))))


def decode_lines(file: io.BufferedReader, most_chars: int = -1) -> Generator[str, None, None]:
    """Each line with its own ending. A line longer than `most_chars` comes in pieces."""

    def decode_run(run: re.Match[str]) -> str:
        if (match := _best_match(run[0].encode(_BYTE_FOR_BYTE))) is None:
            raise LineError(number, "not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
        return str(match)

    start = _best_match(file.peek(2)[:2])
    is_utf_16 = start is not None and start.encoding == "utf_16"
    encoding = "utf_16" if is_utf_16 else _BYTE_FOR_BYTE
    with io.TextIOWrapper(file, encoding, "replace", newline="") as text:
        number = 0
        while line := text.readline(most_chars):
            number += 1
            yield line if is_utf_16 or line.isascii() else _NOT_ASCII.sub(decode_run, line)


@lru_cache(maxsize=64)  # a log repeats the same few accented letters
def _best_match(data: bytes) -> "CharsetMatch | None":
    from charset_normalizer import from_bytes  # a lab's processes read no files, and start faster

    # The library's test of whether text looks like prose refuses or misreads `µ` and `×`. With no
    # threshold and a sample of one character, the first encoding that is valid is the best.
    matches = from_bytes(data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS)
    return matches.best()
