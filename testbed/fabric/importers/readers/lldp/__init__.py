"""Reads the LLDP neighbours of several devices, from one transcript or from a file for each.

files -> each device's output -> a table or entries -> neighbours -> names -> cables
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from testbed.errors import quote
from testbed.fabric.importers.inventory import Inventory
from testbed.fabric.importers.readers.lldp import entries, tables
from testbed.fabric.importers.readers.lldp.cables import add_cables
from testbed.fabric.importers.readers.lldp.names import Heard, unify
from testbed.fabric.importers.readers.lldp.transcript import Output, split_by_device
from testbed.fabric.spellings import NodeNames
from testbed.spec import cabling, limits
from testbed.spec.document import Origin
from testbed.text.terminal import without_noise

_SUFFIX = re.compile(r"(?:\.(?:txt|log|out|output|raw|md|lldp))++$", re.IGNORECASE)
_WORDS = r"(?:show|sh|lldp(?:ctl|cli)?|neigh(?:bou?rs?)?|nei|details?|table)"
_COMMAND = re.compile(rf"^(?:{_WORDS}[-_. ]++)++|(?:[-_. ]{_WORDS})++$|^{_WORDS}$", re.IGNORECASE)
_ASKS_FOR_NEIGHBOURS = re.compile(
    r"lldp.* (?:nei|table|remote)|lldpctl|(?:interface|net show) lldp"
)
# A command that names a port, or whose output is filtered.
_SOME_PORTS = re.compile(r"lldp[^|>]*[A-Za-z/-]\d|\| *(?:i|inc|ex|b|beg|e?grep|match|head|tail)")
# What a device prints for a mistyped command, or when it has no neighbours.
_NO_NEIGHBOURS = re.compile(
    r"[-=^%!{`#]|LLDP neighbors:|Total |Capability codes|\([A-Z]\) |ERROR|\[sudo\]|.*not found"
)
_NO_NAME = (
    "this is a list of LLDP neighbours, but nothing says whose. Keep the prompt that names each "
    "device, or give a folder with a file for each device, named after it"
)


def read(text: str, inventory: Inventory) -> None:
    _read_outputs(split_by_device(text, ""), inventory)


def read_files(files: Iterable[tuple[Path, bytes]], inventory: Inventory) -> None:
    """Read several files. Output with no prompt belongs to the device in its file's name."""
    outputs = (
        replace(output, device=output.device or _COMMAND.sub("", _SUFFIX.sub("", path.name)))
        for path, data in files
        for output in split_by_device(without_noise(cabling.as_text(data, path)), str(path))
    )
    _read_outputs(outputs, inventory)


def files_in(folder: Path) -> Iterator[tuple[Path, bytes]]:
    """Each file of a folder with its content. Any but a hidden one must list LLDP neighbours."""
    origin, size = Origin(str(folder)), 0
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise origin.error(f"cannot be read: {error.strerror}") from None
    if not paths:
        raise origin.error("the folder is empty")
    for path in paths:
        data = cabling.read(path) if path.is_file() else b""
        if (size := size + len(data)) > limits.CABLING_BYTES:
            raise origin.error(f"larger than the limit of {limits.CABLING_BYTES >> 20} MiB")
        if cabling.recognise(data, path) != "lldp":
            cause = "a folder is read for its devices' LLDP neighbours, and none are known in this"
            raise Origin(str(path)).error(f"{cause}; name one file, or move this out")
        yield path, data


def _read_outputs(outputs: Iterable[Output], inventory: Inventory) -> None:
    heard: Heard = {}
    complete = set()
    for number, output in enumerate(outputs):
        neighbours = tables.read(output.lines, inventory)
        if (detailed := entries.read(output.lines, inventory)) is not None:
            neighbours = (neighbours or []) + detailed
        if neighbours is None:
            _refuse_unread(output, inventory)
            continue
        if not output.device:
            raise inventory.error(output.lines[0][0], _NO_NAME)
        heard.setdefault(output.device, []).extend(it._replace(table=number) for it in neighbours)
        if not _SOME_PORTS.search(output.command):
            complete.add(output.device)
    heard = unify(heard, inventory)
    devices = NodeNames(heard)
    inventory.observed = {devices.find(device) or device for device in complete}
    add_cables(heard, inventory)


def _refuse_unread(output: Output, inventory: Inventory) -> None:
    """Refuse the output of a command for neighbours that is in no known form."""
    for line, words in output.lines if _ASKS_FOR_NEIGHBOURS.search(output.command) else ():
        if not _NO_NEIGHBOURS.match(words.strip()):
            cause = f"{quote(words.strip())} is in no known form of LLDP neighbours"
            raise inventory.error(line, f"{cause}; save the plain text, with its headings")
