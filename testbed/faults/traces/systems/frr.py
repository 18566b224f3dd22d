"""FRR, as SONiC, Cumulus Linux and hosts run it."""

from testbed.faults.traces.names import is_address
from testbed.faults.traces.systems.form import Fields, Report, form, read_session


def _read_bgp(fields: Fields) -> Report:
    known = {name: text for name, text in fields.items() if text != "Unknown"}
    if not is_address(fields["peer"]):  # an unnumbered session is named after its interface
        known["port"] = fields["peer"]
    return read_session("bgp", known)


FORMS = (
    form(
        "%ADJCHANGE",
        r"%ADJCHANGE: neighbor <PEER>(?:\((?P<peer_node>[^)]{1,80})\))?(?: in vrf \S{1,40})? "
        r"<UPDOWN><DETAIL>",
        _read_bgp,
    ),
)
