"""Cisco IOS and IOS XR. EOS words its link messages in the same way."""

from testbed.faults.traces.systems.form import link

_CHANGED = r"Interface <PORT>(?: ?\(<ANY>\))?, changed state to (?P<admin>(?i:administratively ))?"

FORMS = (
    link("LINEPROTO-", rf"LINEPROTO-\d-UPDOWN ?: Line protocol on {_CHANGED}<UPDOWN>"),
    link("LINK-", rf"LINK-\d-(?:UPDOWN|CHANGED) ?: {_CHANGED}<UPDOWN>"),
    link("DISABLE", r"-ERR_?DISABLE: (?P<cause>[\w -]{1,40} error) detected on <PORT>", "down"),
)
