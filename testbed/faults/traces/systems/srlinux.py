"""Nokia SR Linux."""

from testbed.faults.traces.systems.form import link, session

_BFD = r"BFD: {1,2}Network-instance \S{1,80} - Session from \S{1,60} to <PEER>:\d{1,10} "

FORMS = (
    link(
        " is now ",
        r"(?:Interface|The (?:sub)?interface) <PORT>(?: in network-instance \S{1,80})?"
        r" is now <UPDOWN>"
        r"(?: for reason: (?P<admin>(?=\S{0,40}admin-disabled))?(?P<cause>.{1,100}))?",
    ),
    session(
        "bgp",
        "moved from higher",
        r"Peer <PEER>:? moved from higher state (?P<old>\w{1,16}) "
        r"to lower state (?P<state>\w{1,16})"
        r"(?: due to event <DETAIL>)?",
    ),
    session("bgp", "moved into", r"Peer <PEER>:? moved into (?:the )?(?i:established)", "up"),
    session("bfd", "Session from", _BFD + "is UP", "up"),
    session(
        "bfd",
        "Session from",
        _BFD + r"has transitioned to the (?P<state>(?i:\w{0,6}down)) state(?: with <DETAIL>)?",
    ),
)
