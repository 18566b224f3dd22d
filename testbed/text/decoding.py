"""Turns the bytes of a user's file into text. charset-normalizer chooses the encoding.

A file may be UTF-8, UTF-16 with a byte order mark, or Windows-1252. A collector's log holds lines
from many senders, so in a file that is not Unicode throughout, the choice is made for each line.
Almost any bytes are valid Windows-1252, so that choice is a guess, and the user is warned of it.
"""

import logging
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from functools import cache

from testbed.errors import InputError, printable

_OF_A_FILE = ["utf_8", "utf_16"]
_OF_A_LINE = ["utf_8", "cp1252", "latin_1"]  # Latin-1 has the five bytes that Windows-1252 lacks
_NON_ASCII_LINE = re.compile(rb"(?<![^\r\n])[^\r\n\x80-\xff]*+[\x80-\xff][^\r\n]*")


class DamagedTextError(InputError):
    """Its message already names the file."""


def decode(data: bytes | bytearray, file: object) -> str:
    """Decode the whole content of a file. `file` is its name, for a warning or an error."""
    if (text := _first_valid(data, _OF_A_FILE)) is not None:
        return text
    if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise DamagedTextError(f"{printable(str(file))}: this UTF-16 file is damaged or cut short")
    _warn_once(printable(str(file)))
    return _NON_ASCII_LINE.sub(_as_utf_8, data).decode()


def _as_utf_8(line: re.Match[bytes]) -> bytes:
    return (_first_valid(line[0], _OF_A_LINE) or "").encode()


def _first_valid(data: bytes | bytearray, encodings: list[str]) -> str | None:
    from charset_normalizer import from_bytes  # imported late, so a lab's processes start faster

    # With no sample to score as prose, the library takes the first encoding that is valid. Its
    # scores refuse or misread tables of names, and symbols such as `µ` and `×`.
    matches = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False
    )
    return str(matches[0]) if matches else None


@cache
def _warn_once(file: str) -> None:
    logging.getLogger(__name__).warning(
        "%s: not valid UTF-8, so read as cp1252; if names look wrong, save it as UTF-8", file
    )
