"""Arista EOS. Its link messages and BGP notifications are in `ios`."""

from testbed.faults.traces.systems.form import session

FORMS = (
    session(
        "bfd",
        "-STATE_CHANGE",
        r"BFD-\d-STATE_CHANGE: peer (?:\(vrf:[^,]{0,80}, ?ip:)?<PEER>(?:, ?intf:<PORT>)?<ANY> "
        r"changed state from <FROMTO>(?: diag <DETAIL>)?",
    ),
    session(
        "bgp",
        "-ADJCHANGE",
        r"BGP-\d-ADJCHANGE: peer <PEER><ANY> old state (?P<old>\w{1,16}) "
        r"event (?P<detail>\w{1,60}) new state (?P<state>\w{1,16})",
    ),
)
