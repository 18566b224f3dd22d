"""The devices and cables that a file lists, with their lines, before any inference."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple
from unicodedata import normalize

from testbed.errors import InputError, printable, quote
from testbed.fabric.graph import End
from testbed.fabric.importers.placeholders import FILL_IN, NOT_VALUES
from testbed.fabric.importers.speeds import Speed, find_speed
from testbed.spec import limits


class Line(NamedTuple):
    number: int
    sheet: str = ""
    file: str = ""
    """Which file, where an inventory is read from several."""

    def __str__(self) -> str:
        if self.sheet:
            return f"row {self.number} of {quote(self.sheet)}"
        return f"line {self.number}" + f" of {self.file}" * bool(self.file)


class Cable(NamedTuple):
    """A cable as the file lists it. A port that the file does not name is the empty string."""

    a: End
    b: End
    speed: Speed | None
    line: Line

    def __str__(self) -> str:
        return " to ".join(str(end) if end.port else end.node for end in (self.a, self.b))


class Inventory:
    def __init__(self, source: str, planned: Collection[str] = ()) -> None:
        self.source = source
        self.planned = planned
        """The devices of a plan that the file is compared with. It may then show only a part."""
        self.devices: dict[str, dict[str, str]] = {}
        """Each device's labels. `role` is trusted, and the others are only hints."""
        self.cables: list[Cable] = []
        self.skipped: list[str] = []
        self.notes: list[str] = []
        self.observed: set[str] | None = None
        """The devices whose every cable the file would show, if that is not all of them."""
        self.nameless: set[str] = set()
        """The devices that gave no name, and go by an address."""
        self.unclear_ports: set[End] = set()
        """The ports that are cabled to something, though the file does not say to what."""
        self.management_ports: set[End] = set()
        """The ports whose cables the reader left out as management's."""
        self.assumed_ports: set[End] = set()
        """The ends of parallel cables, where the file does not say which cable has which."""

    def add_device(self, name: str, line: Line, labels: Mapping[str, str] | None = None) -> str:
        """Add a device, or add to its labels. Returns its normalized name."""
        if name not in self.devices:
            if not (name := self._normalize(name, line)):
                raise self.error(line, "a node has no name")
            if len(self.devices) >= limits.DESCRIBED_NODES and name not in self.devices:
                raise self.error(line, f"past the limit of {limits.DESCRIBED_NODES:,} nodes")
        known = self.devices.setdefault(name, {})
        if labels:
            known |= {key.lower(): text.strip() for key, text in labels.items() if text.strip()}
        return name

    def add_cable(
        self, a: End, b: End, line: Line, labels: Mapping[str, str] | None = None
    ) -> None:
        """Add a cable. Of its labels, only a speed is used."""
        if len(self.cables) >= 2 * limits.DESCRIBED_LINKS:  # each may be listed from both ends
            raise self.error(line, f"past the limit of {limits.DESCRIBED_LINKS:,} links")
        a, b = (
            End(self.add_device(node, line), self._normalize(port, line)) for node, port in (a, b)
        )
        with self.at(line):
            speed = find_speed(labels or {})
        self.cables.append(Cable(a, b, speed, line))

    def skip(self, what: object, reason: str) -> None:
        self.skipped.append(printable(f"{what}: {reason}"))

    def error(self, line: Line | None, message: str) -> InputError:
        sheet = f"[{line.sheet}]" if line and line.sheet else ""
        number = f":{line.number}" if line else ""
        source = line.file if line and line.file else self.source
        return InputError(printable(f"{source}{sheet}{number}: {message}"))

    @contextmanager
    def at(self, line: Line | None) -> Iterator[None]:
        """Add the file and the line to any `InputError` raised in this block."""
        try:
            yield
        except InputError as error:
            raise self.error(line, str(error)) from None

    def _normalize(self, name: str, line: Line) -> str:
        name = " ".join(normalize("NFC", name).replace("\u200b", "").split())
        if len(name) > limits.NAME_LENGTH or not name.isprintable():
            advice = f"use up to {limits.NAME_LENGTH} printable characters"
            raise self.error(line, f"{quote(name)} is not a name: {advice}")
        if name.lower() in NOT_VALUES:
            raise self.error(line, f"{quote(name)} is not a device or a port; {FILL_IN}")
        return name


def numbered_lines(text: str) -> Iterator[tuple[Line, str]]:
    """Yield each line that is not blank, stripped, with its number."""
    number, position = 1, 0
    for match in re.finditer(r"\S.*", text):
        number += text.count("\n", position, position := match.start())
        yield Line(number), match[0].rstrip()


def split_end(text: str) -> End:
    """Parse `node:port`, or a node alone."""
    node, _, port = text.partition(":")
    return End(node.strip(), port.strip())
