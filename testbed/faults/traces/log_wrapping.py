"""Rejoins an entry of a log that a terminal broke over several lines."""

import re
from collections.abc import Sequence

from testbed.faults.traces.systems.catalog import find_message
from testbed.faults.traces.timestamps import find_timestamp, find_uptime

TERMINAL_WIDTHS = frozenset((79, 80))
"""A line of such a length may go on in the next. A space in the last column is often lost."""

_MOST_LINES = 12
_HEADER_CHARS = 80
_PROMPT = re.compile(r"[<\[]?[\w@:/~.()-]{1,80}[#>$]|\[[^\]=]{1,80}\][#$]?\s*$")


def continues(pieces: Sequence[str], line: str) -> bool:
    """Whether `line` may be the next piece of the entry that begins with `pieces`."""
    if _has_time(line) or len(pieces) == _MOST_LINES or not line.strip() or _PROMPT.match(line):
        return False
    if (message := find_message(line)) and message.source == "job":
        return False
    is_full = len(pieces[-1]) in TERMINAL_WIDTHS
    return _has_time(pieces[0]) and (is_full or not find_message(rejoin(pieces)[0]))


def rejoin(pieces: Sequence[str]) -> tuple[str, int]:
    """The longest entry that has a known message, and how many of the pieces it takes.

    With no known message, it is all of them.
    """
    width = max(80, *map(len, pieces))
    for count in range(len(pieces), 1, -1):
        kept = pieces[:count]
        by_word = " ".join(map(str.strip, kept))
        by_column = "".join(piece.ljust(width) for piece in kept).rstrip()
        is_cut = all(len(piece) in TERMINAL_WIDTHS for piece in kept[:-1])
        # At 79 columns, a space may have been lost at the break, or a word may go on.
        is_narrow = all(len(piece) < width for piece in kept)
        if not is_cut:
            entries = [by_word, "".join(kept), "".join(map(str.rstrip, kept))]
        elif is_narrow:
            entries = ["".join(kept), by_word]
        else:
            entries = [by_column, by_word]
        for entry in entries:
            if find_message(entry):
                return entry, count
    if pieces[1:] and not find_message(pieces[0]):
        return "".join(piece.ljust(width) for piece in pieces).rstrip(), len(pieces)
    return pieces[0], 1


def _has_time(line: str) -> bool:
    start = line[:_HEADER_CHARS]
    return bool(find_timestamp(start) or find_uptime(start))
