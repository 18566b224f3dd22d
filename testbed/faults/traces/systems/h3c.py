"""H3C and HPE Comware."""

from testbed.faults.traces.systems.form import link, session

_CHANGE = r"<ANY>(?:interface|[:;]) <PORT> (?:changed to|(?:link status )?is) <UPDOWN>"

FORMS = (
    link("PHY_UPDOWN", r"PHY_UPDOWN\b" + _CHANGE),
    link("LINK_UPDOWN", r"LINK_UPDOWN\b" + _CHANGE),
    link("LINEPROTO_UPDOWN", r"LINEPROTO_UPDOWN\b" + _CHANGE),
    session(
        "bgp",
        "BGP_STATE_CHANGED",
        r"BGP_STATE_CHANGED<ANY>(?<!\S)<PEER> {1,2}state (?:has|is) changed from <FROMTO><DETAIL>",
    ),
    session(
        "bfd",
        "BFD_CHANGE_FSM",
        r"BFD_CHANGE_FSM<ANY>Sess\[[^/]{1,60}/<PEER>, <ANY>Interface:(?:N/A|<PORT>)<ANY>"
        r"Sta: <FROMTO>(?:, Diag: <DETAIL>)?",
    ),
)
