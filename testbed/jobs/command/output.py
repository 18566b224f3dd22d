"""Reads a rank's steps from what a user's program prints. It has no I/O."""

import re
from collections import deque

from testbed.errors import printable

_MAX_LINE_BYTES = 4096
_KEPT_LINES = 3
_LINE_ENDS = re.compile(rb"[\r\n]")  # a progress bar rewrites its line without ending it
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class StepParser:
    def __init__(self, step_pattern: str) -> None:
        self._pattern = re.compile(step_pattern)
        self._partial_line = b""
        self._last_step: str | None = None
        self._last_lines: deque[str] = deque(maxlen=_KEPT_LINES)

    def feed(self, data: bytes) -> list[bool]:
        """Parse more output. Returns, for each step that it ends, whether the result was right."""
        *lines, rest = _LINE_ENDS.split(self._partial_line + data)
        self._partial_line = rest[:_MAX_LINE_BYTES]
        texts = (
            _COLOURS.sub("", line[:_MAX_LINE_BYTES].decode(errors="replace")) for line in lines
        )
        return [ok for text in texts if text.strip() and (ok := self._parse_line(text)) is not None]

    @property
    def last_lines(self) -> str:
        """The last few lines of output, joined into one line for an error message."""
        lines = [*self._last_lines, self._partial_line.decode(errors="replace")]
        return " / ".join(printable(line.strip()[:200]) for line in lines if line.strip())

    def _parse_line(self, line: str) -> bool | None:
        """Whether the line's step was right, or None if the line ends no new step."""
        self._last_lines.append(line)
        if not (match := self._pattern.search(line)):
            return None
        named = match.groupdict()
        numbered = set(range(1, self._pattern.groups + 1)) - {self._pattern.groupindex.get("wrong")}
        number = named.get("step") or (match[min(numbered)] if numbered else None)
        repeats, self._last_step = number is not None and number == self._last_step, number
        return None if repeats else not named.get("wrong")
