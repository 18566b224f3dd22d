"""Rejoins an entry of a log that a terminal broke over several lines."""

import re
from collections.abc import Sequence

from testbed.faults.traces.log_headers import leading_header
from testbed.faults.traces.systems.catalog import find_message

TERMINAL_WIDTHS = frozenset((79, 80, 131, 132))
"""A line of such a length may go on in the next. A space in the last column is often lost."""

_MOST_LINES = 12
_PROMPT = re.compile(r"[<\[]?[\w@:/~.()-]{1,80}[#>$]|\[[^\]=]{1,80}\][#$]?\s*$")


def continues(pieces: Sequence[str], line: str) -> bool:
    """Whether `line` may be the next piece of the entry that begins with `pieces`."""
    if len(pieces) == _MOST_LINES or not line.strip() or _PROMPT.match(line):
        return False
    if leading_header(line) or ((message := find_message(line)) and message.node):
        return False
    if len(pieces[-1]) in TERMINAL_WIDTHS:
        return bool(leading_header(pieces[0]))
    return not find_message(rejoin(pieces)[0]) and bool(leading_header(pieces[0]))


def rejoin(pieces: Sequence[str]) -> tuple[str, int]:
    """The longest entry that has a known message, and how many of the pieces it takes.

    With no known message, it is all the pieces.
    """
    width = max(map(len, pieces))
    for count in range(len(pieces), 0, -1):
        kept = pieces[:count]
        by_column = "".join(piece.ljust(width) for piece in kept).rstrip()
        by_word = " ".join(map(str.strip, kept))
        for entry in (by_column, by_word, "".join(kept)) if count > 1 else kept:
            if find_message(entry):
                return entry, count
    return "".join(pieces), len(pieces)
