"""Reads a rank's steps from what a user's program prints. It has no I/O."""

import re
from collections import deque

from testbed.errors import printable

_LONGEST_LINE = 4096
_KEPT_LINES = 3
_ENDS = re.compile(rb"[\r\n]")  # a progress bar rewrites its line without ending it
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Output:
    def __init__(self, step_pattern: str) -> None:
        self._pattern = re.compile(step_pattern)
        self._unended = b""
        self._number: str | None = None
        self._last_lines: deque[str] = deque(maxlen=_KEPT_LINES)

    def feed(self, data: bytes) -> list[bool]:
        """For each step that has ended, whether it was right."""
        *lines, rest = _ENDS.split(self._unended + data)
        self._unended = rest[:_LONGEST_LINE]
        texts = (_COLOURS.sub("", line[:_LONGEST_LINE].decode(errors="replace")) for line in lines)
        return [ok for text in texts if text.strip() and (ok := self._read(text)) is not None]

    @property
    def last_words(self) -> str:
        lines = [*self._last_lines, self._unended.decode(errors="replace")]
        return " / ".join(printable(line.strip()[:200]) for line in lines if line.strip())

    def _read(self, line: str) -> bool | None:
        """A line that repeats the last step's number is not another step."""
        self._last_lines.append(line)
        if not (match := self._pattern.search(line)):
            return None
        named = match.groupdict()
        numbered = set(range(1, self._pattern.groups + 1)) - {self._pattern.groupindex.get("wrong")}
        number = named.get("step") or (match[min(numbered)] if numbered else None)
        repeats, self._number = number is not None and number == self._number, number
        return None if repeats else not named.get("wrong")
