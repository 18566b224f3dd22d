"""Recognises another tool's cabling file, and its format, by its content and never by its name."""

import os
import re
from pathlib import Path
from typing import Literal

from testbed.spec import limits
from testbed.spec.document import Origin
from testbed.text.decoding import decode

Format = Literal["containerlab", "dot", "ibnetdiscover", "csv", "xlsx", "ns3", "slurm", "graphml"]

_SAMPLE_CHARS = 1 << 17  # how much of a file is searched to recognise its format
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SIGNATURES: dict[Format, str] = {
    "graphml": r"^[ \t]*+(?:<[?!][^>]{0,500}>\s*+){0,9}<(?:\w+:)?graphml\b",
    "containerlab": r"^topology *:.*+\n(?:[ \t#].*+\n|\n){0,9999}? ++nodes *:"
    r"""|\bendpoints["']? *: *+[\[\n]""",
    "dot": r'^[ \t]*+(?:strict\s++)?(?:di)?graph\b\s*+(?:"[^"\n]*+"|[\w.-]++)?\s*+\{',
    "ibnetdiscover": r'^[ \t]*+(?:(?:Switch|Ca|Hca|Rt)[ \t]++\d++[ \t]++"|vendid=0x'
    r"|(?:SW|CA) ++\d++ ++\d++ 0x)",
    "slurm": r"^[ \t]*+(?:Switch|Block)Name[ \t]*+=",
    "ns3": r"\A(?:[ \t]*+(?:#.*+)?\n)*+[ \t]*+\d++(?:[ \t]++\d++){2,5}(?:[ \t]++\w++)?[ \t]*+$",
}
_TESTBED_KEY = re.compile(r"""(?:^|[{,]) *+["']?(?:kind|topology)["']? *+:""", re.MULTILINE)
# A YAML key, a bare name or an empty file. The YAML loader has the best errors for these.
_MAY_BE_TESTBED_YAML = re.compile(r"^[ \t]*+(?:\{|[\w-]++ *+:)|\A\s*+[\w./-]*+\s*+\Z", re.MULTILINE)
_TABLE = re.compile(r"^(?! *+(?:#|[\w-]++: ))[^\n,;|]*[,;|\t]", re.MULTILINE)


def is_cabling_file(path: Path) -> bool:
    """Only a regular file is examined, since a pipe can be read just once."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):  # noqa: PTH113 - Path's raises
        return False
    with path.open("rb") as file:
        data = file.read(limits.CABLING_BYTES)
    if is_workbook(data):
        return True
    sample = as_text(data, path)[:_SAMPLE_CHARS]
    return _text_format(sample) is not None or not _MAY_BE_TESTBED_YAML.search(sample)


def recognise(data: bytes, file: object) -> Format | None:
    return "xlsx" if is_workbook(data) else _text_format(as_text(data, file)[:_SAMPLE_CHARS])


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_EXCEL))


def _text_format(text: str) -> Format | None:
    for form, signature in _SIGNATURES.items():
        if re.search(signature, text, re.MULTILINE | re.IGNORECASE):
            return form
    return "csv" if _TABLE.search(text) and not _TESTBED_KEY.search(text) else None


def read(path: Path) -> bytes:
    origin = Origin(str(path))
    try:
        with path.open("rb") as file:
            data = file.read(limits.CABLING_BYTES + 1)
    except (OSError, ValueError) as error:
        raise origin.error(f"cannot be read: {getattr(error, 'strerror', error)}") from None
    if len(data) > limits.CABLING_BYTES:
        raise origin.error(f"larger than the limit of {limits.CABLING_BYTES >> 20} MiB")
    if max(data.count(b"\n"), data.count(b"\r")) > limits.CABLING_LINES:
        raise origin.error(f"longer than the limit of {limits.CABLING_LINES:,} lines")
    return data


def as_text(data: bytes, file: object) -> str:
    """The file's text, with plain spaces and line feeds."""
    return decode(data, file).replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
