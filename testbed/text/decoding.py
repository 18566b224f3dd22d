"""Turns the bytes of a user's file into text. charset-normalizer chooses the encoding.

A file may be UTF-8, UTF-16 with a byte order mark, or Windows-1252. Almost any bytes are valid
Windows-1252, so that choice is a guess, and the user is warned of it.
"""

import logging
from functools import cache

from testbed.errors import printable

_UNICODE = ["utf_8", "utf_16"]
_WESTERN = ["cp1252", "latin_1"]  # Latin-1 also has the five bytes that Windows-1252 leaves out


def decode(data: bytes | bytearray, file: object) -> str:
    """Decode the whole content of a file. `file` is its name, for the warning."""
    from charset_normalizer import from_bytes  # imported late, so a lab's processes start faster

    # With no sample to score as prose, the library takes the first encoding that is valid. Its
    # scores refuse or misread tables of names, and symbols such as `µ` and `×`.
    match = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_UNICODE + _WESTERN, preemptive_behaviour=False
    )[0]
    if match.encoding in _WESTERN:
        _warn_once(printable(str(file)), match.encoding)
    return str(match)


@cache
def _warn_once(file: str, encoding: str) -> None:
    logging.getLogger(__name__).warning(
        "%s: not valid UTF-8, so read as %s; if names look wrong, save it as UTF-8", file, encoding
    )
