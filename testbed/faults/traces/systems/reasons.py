"""Classifies the words in which any system says why a session ended."""

import re

from testbed.faults.traces.events import Reason

# Matched against the words in lower case, with nothing between them. The first match decides.
_BFD: dict[Reason, str] = {
    "admin": r"admin|delete|removed",
    "timeout": r"expire|timeout|timedout|detecttime|echo(function)?fail|echofailure",
    "peer": r"neighbou?r|nbr|remote|peer|rxdown",
    "carrier": r"pathdown|interface|linkdown",
}
_BGP: dict[Reason, str] = {
    "bfd": r"bfd",
    "timeout": r"holdtime",
    "admin": r"admin|user|clear|config|delete|shutdown|removed|changed",
    "carrier": r"interface|intfdown|linkdown|fastexternalfall?over",
    "peer": r"receiv|recv|peerclosed|closedbypeer|resetbypeer|remoteclos",
}


def reason_of(protocol: str, detail: str) -> Reason:
    words = re.sub(r"[\W_]", "", detail.lower())
    patterns = _BFD if protocol == "bfd" else _BGP
    return next((why for why, pattern in patterns.items() if re.search(pattern, words)), "other")
