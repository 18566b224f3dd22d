"""Dell OS10 and OS9."""

from testbed.faults.traces.systems.form import ENABLED, ignored, link, session

_PORT = r"[^:]{0,80}: ?(?P<port>[A-Za-z][A-Za-z-]{0,30} ?\d[\d/:.]{0,20}(?<=\d))"
_PEER = r"(?:Nbr(?: over)?: ?|peer \[)<PEER>"

FORMS = (
    link("OSTATE_DN", rf"IFM(?:_|GR-\d-)OSTATE_DN: {_PORT}", "down"),
    link("OSTATE_UP", rf"IFM(?:_|GR-\d-)OSTATE_UP: {_PORT}", "up"),
    link("ASTATE_DN", rf"IFM(?:_|GR-\d-)ASTATE_DN: {_PORT}", "admin"),
    ignored("ASTATE_UP", r"IFM(?:_|GR-\d-)ASTATE_UP", ENABLED),
    session("bgp", "BGP_NBR_", rf"BGP_NBR_BKWD_STATE_CHG: (?=<ANY>{_PEER})<DETAIL>"),
    session("bgp", "BGP_NBR_", rf"BGP_NBR_NOTIFY_EST_STATE: <ANY>{_PEER}", "up"),
)
