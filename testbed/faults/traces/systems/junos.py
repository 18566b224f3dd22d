"""Junos, plain and structured."""

from testbed.faults.traces.names import MANAGEMENT_PORT
from testbed.faults.traces.systems.form import ignored, link, notification, session

# A session runs on a unit, such as `et-0/0/1.0`, and its cable is on the port under that.
_UNIT = r"(?P<port>\w[\w/:-]{0,62}(?:(?<=irb)\.\d{1,5})?)"

FORMS = (
    # On a Linux host, `em1` may be any port.
    ignored("SNMP_TRAP_LINK_", r'SNMP_TRAP_LINK_<ANY>(?:ifName |name=")em\d', MANAGEMENT_PORT),
    link(
        "SNMP_TRAP_LINK_",
        r"SNMP_TRAP_LINK_<UPDOWN><ANY>(?:ifAdminStatus |admin-status=\")(?P<admin>down)?"
        r".{0,80}?(?:ifName |interface-name=\")<PORT>",
    ),
    link("LACP_INTF_DOWN", r"LACP_INTF_DOWN: <PORT>: ", "down"),
    session(
        "bgp",
        "RPD_BGP_NEIGHBOR",
        r"RPD_BGP_NEIGHBOR_STATE_CHANGED<ANY>BGP peer <PEER><ANY> changed state from <FROMTO>"
        r"(?: \(event (?P<detail>\w{1,40}))?",
    ),
    session(
        "bgp",
        "RPD_BGP_NEIGHBOR",
        r'RPD_BGP_NEIGHBOR_STATE_CHANGED<ANY>peer-name="<PEER><ANY>old-state="(?P<old>\w{1,16})" '
        r'new-state="(?P<state>\w{1,16})"(?: event-type="(?P<detail>\w{1,40}))?',
    ),
    notification(
        "NOTIFICATION ",
        r"NOTIFICATION (?P<way>sent|received) (?:to|from) <PEER><ANY>: code \d{1,3} "
        r"(?P<detail>\([^)]{1,80}\)(?: subcode \d{1,3} \([^)]{1,80}\))?(?:, Reason: [^,]{1,80})?)",
    ),
    session(
        "bfd",
        "BFDD_STATE_",
        r"BFDD_STATE_UP_TO_DOWN<ANY>BFD Session <PEER>(?:<ANY>Local diag: (?P<detail>\w{1,40}))?",
    ),
    session(
        "bfd",
        "(IFL ",
        r"BFD Session <PEER> \(IFL \d{1,10}\) state <FROMTO>"
        r"(?:<ANY>Local diag: (?P<detail>\w{1,40}))?",
    ),
    session(
        "bfd",
        "BFDD_TRAP_",
        r"BFDD_TRAP_(?:[SM]HOP_)?STATE_<UPDOWN><ANY>new state: \w{1,16},? "
        rf"(?:interface: {_UNIT}[.\d]{{0,6}},? )?peer addr: <PEER>",
    ),
)
