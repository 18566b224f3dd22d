"""A file as a stream of lines, however it was packed or encoded, and within bounds."""

import bz2
import gzip
import io
import lzma
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from testbed.errors import InputError, LineError, printable
from testbed.spec import replay as limits
from testbed.text.decoding import decode_lines

_PACKINGS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_BLOCK_BYTES = 1 << 20
# Colours and cursor moves, a pager's prompt, and the control characters that rub it out.
_DEBRIS = re.compile(
    r"\x1b\[[0-9;?]{0,20}[A-Za-z]|<?-{2,4} ?\(?[Mm]ore[ 0-9%]{0,5}\)? ?-{2,4}>?|[\x00\x08\ufeff]"
)


@contextmanager
def open_text(path: Path) -> Iterator[Iterator[str]]:
    """The file's lines, unpacked and decoded. Bad input found in this block names the file."""
    name = printable(str(path))
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > limits.RECORD_BYTES:
                raise _too_large()
            magic = file.peek(8)
            unpack = next((way for mark, way in _PACKINGS.items() if magic.startswith(mark)), None)
            data = unpack(file) if unpack else file
            if file.seekable():
                _measure(data)
            # A JSON trace may be all on one line.
            with closing(decode_lines(data, limits.JSON_BYTES + 1)) as text:
                yield text
    except LineError as error:
        raise InputError(f"{name}:{error.line}: {error}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (EOFError, zlib.error, lzma.LZMAError):
        raise InputError(f"{name}: its compressed data is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror or error}") from None


def read_chars(text: Iterable[str], count: int) -> str:
    """Whole lines, each ended by a line feed, until they hold more than `count` characters."""
    taken = io.StringIO(newline=None)
    for line in text:
        if (count := count - taken.write(line)) < 0:
            break
    return taken.getvalue()


def lines(text: Iterable[str]) -> Iterator[str]:
    """Each line as a terminal would have shown it, without its ending."""
    size = 0
    for number, line in enumerate(text, 1):
        if (length := len(line)) > limits.LINE_BYTES:
            raise LineError(number, f"longer than the limit of {limits.LINE_BYTES >> 20} MiB")
        if (size := size + length) > limits.RECORD_BYTES or number > limits.RECORD_LINES:
            raise _too_large()  # a pipe, which could not be measured
        line = line.rstrip("\r\n")
        clean = line.isprintable() and "--" not in line
        yield line if clean else _DEBRIS.sub("", line).replace("\xa0", " ")


def _measure(data: BinaryIO) -> None:
    """Counting is far quicker than reading, so a file that is too long is refused at once."""
    size = count = 0
    while block := data.read(_BLOCK_BYTES):
        size, count = size + len(block), count + block.count(b"\n")
        if size > limits.RECORD_BYTES or count > limits.RECORD_LINES:
            raise _too_large()
    data.seek(0)


def _too_large() -> InputError:
    most = f"{limits.RECORD_BYTES >> 30} GiB or {limits.RECORD_LINES:,} lines"
    return InputError(f"past the limit of {most}; keep only its link events, as with grep")
