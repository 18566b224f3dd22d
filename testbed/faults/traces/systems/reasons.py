"""Classifies the words in which any system says why a session ended."""

import re

from testbed.faults.traces.events import Reason

# Matched against the words in lower case, with nothing between them. The first match decides.
_BFD: dict[Reason, str] = {
    "admin": r"admin|delete|removed",
    "timeout": r"expir|timeout|timedout|detect(time|down)|echo(function)?fail",
    "peer": r"neigh|nbr|nbor|remote|peer|rxdown",
    "carrier": r"pathdown|interface|linkdown",
}
_BGP: dict[Reason, str] = {
    "bfd": r"bfd",
    "timeout": r"holdtime",
    "carrier": r"interface(down|flap|change)|intfdown|linkdown|fastexternal",
    # Several systems give "other configuration change" as the reason when a port goes down.
    "other": r"^sent\w{0,40}otherconfig|^otherconfig|prefix",
    "admin": r"admin|user|clear|manual|deconfig|unconfig|configchange|delete|shutdown",
    "peer": r"receiv|recv|^closed|peerclos|closedbypeer|resetbypeer|remoteclos",
}


def reason_of(protocol: str, detail: str) -> Reason:
    words = re.sub(r"[\W_]", "", detail.lower())
    patterns = _BFD if protocol == "bfd" else _BGP
    return next((why for why, pattern in patterns.items() if re.search(pattern, words)), "other")
