"""Opens a trace file as a stream of text: decompressed, decoded, and within the size limits."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from testbed.errors import InputError, printable
from testbed.faults.traces.record import LineError
from testbed.spec import replay as limits
from testbed.text.decoding import DamagedTextError, decode
from testbed.text.terminal import without_noise

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_BLOCK_SIZE, _PART_SIZE = 1 << 16, 1 << 20
_LINE_END = re.compile(r"\r\n?|\n")
_SIGNS_OF_NOISE = ("\x1b", "\x00", "\x08", "\ufeff", "\xa0", "--")


class Text(NamedTuple):
    """A file's text, in parts that end with a line. The whole can be gone through once."""

    head: str
    """The first part, by which to recognise the format."""
    rest: Iterator[str]

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(_line_blocks(chain([self.head], self.rest)))

    def whole(self) -> str:
        return "".join([self.head, *self.rest])


@contextmanager
def open_text(path: Path) -> Iterator[Text]:
    """Yield the file's text. An `InputError` raised in this block gains the file's name."""
    with blaming(printable(str(path))), path.open("rb") as file:
        parts = (decode(part, path) for part in _parts(_unpacked(file)))
        yield Text(next(parts, ""), parts)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Put a file's name, and any line number, before an error that this block raises."""
    try:
        yield
    except DamagedTextError:
        raise
    except LineError as error:
        raise InputError(f"{name}:{error.line}: {error}") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (EOFError, zlib.error, lzma.LZMAError):
        raise InputError(f"{name}: its compressed data is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror or error}") from None


def lines(text: str) -> Iterator[str]:
    """Each line as a terminal would have shown it, without its ending."""
    return chain.from_iterable(_line_blocks([text]))


def _line_blocks(parts: Iterable[str]) -> Iterator[list[str]]:
    count = 0
    for raw in chain.from_iterable(map(_text_blocks, parts)):
        block = raw.replace("\r\n", "\n").replace("\r", "\n") if "\r" in raw else raw
        if any(map(block.__contains__, _SIGNS_OF_NOISE)):
            block = without_noise(block).replace("\xa0", " ")
        found = block.removesuffix("\n").split("\n")
        if max(map(len, found)) > limits.LINE_BYTES:
            number = count + 1 + [len(line) > limits.LINE_BYTES for line in found].index(True)
            raise LineError(number, f"longer than the limit of {limits.LINE_BYTES >> 20} MiB")
        if (count := count + len(found)) > limits.RECORD_LINES:
            raise _too_large()  # lines that end in a carriage return were not counted as bytes
        yield found


def _text_blocks(text: str) -> Iterator[str]:
    """Cut the text between lines, so that splitting it never copies more than a block."""
    start = 0
    while start < len(text):
        line_end = _LINE_END.search(text, start + _BLOCK_SIZE)
        end = line_end.end() if line_end else len(text)
        yield text[start:end]
        start = end


def _unpacked(file: BufferedReader) -> BinaryIO:
    if os.fstat(file.fileno()).st_size > limits.RECORD_BYTES:
        raise _too_large()
    start = file.peek(8)
    opener = next((f for magic, f in _DECOMPRESSORS.items() if start.startswith(magic)), None)
    stream: BinaryIO = opener(file) if opener else file
    if file.seekable():  # a file that is past a limit is refused before any of it is parsed
        deque(_byte_blocks(stream), maxlen=0)
        stream.seek(0)
    return stream


def _parts(stream: BinaryIO) -> Iterator[bytearray]:
    """Cut the bytes between lines. UTF-16 is one part, since only its start says what it is."""
    part = bytearray()
    for block in _byte_blocks(stream):
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
        if end and len(part) >= _PART_SIZE and not part.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            yield part + block[:end]
            part, block = bytearray(), block[end:]
        part += block
    if part:
        yield part


def _byte_blocks(stream: BinaryIO) -> Iterator[bytes]:
    size = line_count = 0
    while block := stream.read(_BLOCK_SIZE):
        size, line_count = size + len(block), line_count + block.count(b"\n")
        if size > limits.RECORD_BYTES or line_count > limits.RECORD_LINES:
            raise _too_large()
        yield block


def _too_large() -> InputError:
    most = f"{limits.RECORD_BYTES >> 30} GiB or {limits.RECORD_LINES:,} lines"
    return InputError(f"past the limit of {most}; keep only its link events, as with grep")
