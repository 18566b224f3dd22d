"""Reads the LLDP neighbours of several devices, from one transcript or from a file for each.

files -> each device's output -> a table or entries -> neighbours -> names -> cables
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from testbed.errors import quote
from testbed.fabric.importers.inventory import Inventory
from testbed.fabric.importers.readers.lldp import entries, tables
from testbed.fabric.importers.readers.lldp.cables import add_cables
from testbed.fabric.importers.readers.lldp.names import Heard
from testbed.fabric.importers.readers.lldp.neighbour import Lines
from testbed.fabric.importers.readers.lldp.transcript import split_by_device
from testbed.spec import cabling, limits
from testbed.text.terminal import without_noise

_SUFFIX = re.compile(r"(?:\.(?:txt|log|out|output|raw|md|lldp))++$", re.IGNORECASE)
_WORDS = r"(?:show|sh|lldp(?:ctl|cli)?|neigh(?:bou?rs?)?|nei|details?|table)"
_COMMAND = re.compile(rf"^(?:{_WORDS}[-_. ]++)++|(?:[-_. ]{_WORDS})++$|^{_WORDS}$", re.IGNORECASE)
# What a device prints for a mistyped command, or when it has no neighbours.
_NO_NEIGHBOURS = re.compile(
    r"[-=^%!{`#]|LLDP neighbors:|Total |Capability codes|\([A-Z]\) |ERROR|\[sudo\]|.*not found"
)
_NO_NAME = (
    "this is a list of LLDP neighbours, but nothing says whose. Keep the prompt that names each "
    "device, or give a folder with a file for each device, named after it"
)


def read(text: str, inventory: Inventory) -> None:
    heard: Heard = {}
    _read_text(text, "", "", heard, inventory)
    add_cables(heard, inventory)


def read_files(paths: Sequence[Path], inventory: Inventory) -> None:
    """Read files and folders. Output with no prompt belongs to the device in its file's name."""
    heard: Heard = {}
    size = 0
    for path in _files(paths, inventory):
        data = cabling.read(path)
        if (size := size + len(data)) > limits.CABLING_BYTES:
            raise inventory.error(
                None, f"larger than the limit of {limits.CABLING_BYTES >> 20} MiB"
            )
        if (form := cabling.recognise(data, path)) != "lldp":
            cause = f"this is {form}" if form not in (None, "csv") else "this has none"
            message = f"a folder is read for its devices' LLDP neighbours, and {cause}"
            raise Inventory(str(path)).error(
                None, f"{message}; name one file, or move this one out"
            )
        device = _COMMAND.sub("", _SUFFIX.sub("", path.name))
        _read_text(without_noise(cabling.as_text(data, path)), str(path), device, heard, inventory)
    add_cables(heard, inventory)


def _files(paths: Sequence[Path], inventory: Inventory) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        try:
            files = sorted(it for it in path.iterdir() if not it.name.startswith("."))
        except OSError as error:
            raise inventory.error(None, f"cannot be read: {error.strerror}") from None
        if not files:
            raise inventory.error(None, "the folder is empty")
        for file in files:
            if not file.is_file():
                raise inventory.error(None, f"{file.name} in this folder is not a plain file")
            yield file


def _read_text(text: str, file: str, device: str, heard: Heard, inventory: Inventory) -> None:
    for output in split_by_device(text, file):
        neighbours = tables.read(output.lines, inventory)
        if (detailed := entries.read(output.lines, inventory)) is not None:
            neighbours = (neighbours or []) + detailed
        if neighbours is None:
            _refuse_unread(output.command, output.lines, inventory)
        elif name := output.device or device:
            heard.setdefault(name, []).extend(neighbours)
        else:
            raise inventory.error(output.lines[0][0], _NO_NAME)


def _refuse_unread(command: str, lines: Lines, inventory: Inventory) -> None:
    """Refuse the output of a command for neighbours that is in no known form."""
    if re.search(r"lldp.* (?:nei|table|remote)|lldpctl|(?:interface|net show) lldp", command):
        for line, words in lines:
            if not _NO_NEIGHBOURS.match(words.strip()):
                cause = f"{quote(words.strip())} is in no known form of LLDP neighbours"
                raise inventory.error(line, f"{cause}; save the plain text, with its headings")
