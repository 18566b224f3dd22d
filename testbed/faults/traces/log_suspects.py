"""Recognises a line that plainly reports a change, whether or not its form is known."""

import re

_TAGS = re.compile(r"UPDOWN|LINK-\d-CHANGED|-IF_DOWN|-IF_UP|TRAP_LINK_|_STATE\(|/linkDown_")


def suspected_event(line: str) -> str | None:
    return "a link event" if ("%" in line or "_LINK_" in line) and _TAGS.search(line) else None
