"""Arista EOS. Its link messages are in `ios`."""

from testbed.faults.traces.systems.form import session

FORMS = (
    session(
        "bfd",
        "BFD-",
        r"BFD-\d-STATE_CHANGE: peer \(vrf:<ANY>, ip:<PEER>, intf:(?:<PORT>)?<ANY>\) "
        r"changed state from (?P<old>\w{1,12}) to (?P<state>\w{1,12})(?: diag <DETAIL>)?",
    ),
)
