"""Cisco IOS and IOS XR. EOS and NX-OS share some of these messages."""

from testbed.faults.traces.systems.form import (
    Fields,
    Report,
    form,
    ignored,
    link,
    notification,
    read_session,
    session,
)

_INTERFACE = (
    r"Interface (?P<port>(?:[A-Za-z-]{1,30} (?=\d))?\w[\w/:.-]{0,63})"
    r"(?: ?\(<ANY>\))?, changed state to "
)
_SLOT = r"(?:[\w/]{1,20}: )?"
_CHANGE = r"(?P<admin>(?i:administratively ))?(?P<state>(?i:up|down|lowerlayerdown|notpresent))\b"


def _read_bfd(fields: Fields) -> Report:
    """IOS names a BFD session only by its local discriminator."""
    return read_session("bfd", {**fields, "peer": f"session {fields['number']}"})


FORMS = (
    link("LINEPROTO-", rf"LINEPROTO-\d-UPDOWN ?: Line protocol on {_INTERFACE}{_CHANGE}"),
    link("LINK-", rf"LINK-\d-(?:UPDOWN|CHANGED) ?: {_SLOT}{_INTERFACE}{_CHANGE}"),
    ignored("LIN", _INTERFACE + r"(?i:reset|standby|initializing|dormant|testing)"),
    link("DISABLE", r"-ERR_?DISABLE: (?P<cause>[\w -]{1,40} error) detected on <PORT>", "down"),
    session(
        "bgp",
        "-ADJCHANGE",
        r"BGP-\d-ADJCHANGE(?:_DETAIL)? ?: .{0,80}?neighbor <PEER>(?: \S{1,40}){0,4}? "
        r"(?P<state>Up|Down)\b(?P<detail>.{0,200}?)(?= \(VRF: |$)",
    ),
    notification(
        "-NOTIFICATION",
        r"BGP-\d-NOTIFICATION(?:_MANY)?: (?P<way>sent|received) (?:to|from) neighbor <PEER>"
        r"<ANY> \d{1,3}/\d{1,3} \((?P<detail>[^)]{1,200})\)",
    ),
    session("bgp", "NBR_RESET", r"BGP-\d-NBR_RESET: Neighbor <PEER> reset \((?P<detail><ANY>)\)"),
    session(
        "bfd",
        "SESSION_STATE_",
        r"BFD-\d-SESSION_STATE_<UPDOWN> ?: BFD session <ANY>to neighbor <PEER> "
        r"(?:on interface <PORT>)?(?:<ANY>Reason: <DETAIL>)?",
    ),
    form(
        "BFD_SESS_",
        r"-\d-BFD_SESS_<UPDOWN><ANY> ld:(?P<number>\d{1,10})(?:<ANY>Reason: <DETAIL>)?",
        _read_bfd,
    ),
)
