"""FRR, as SONiC, Cumulus Linux and hosts run it, through syslog or in its own log file."""

from testbed.faults.traces.systems.form import link, notification, session

_NEIGHBOUR = r"<PEER>(?:\((?:Unknown|(?P<peer_node>[^)]{1,80}))\))?"

FORMS = (
    session(
        "bgp",
        "%ADJCHANGE",
        rf"%ADJCHANGE: neighbor {_NEIGHBOUR}(?: in vrf \S{{1,40}})? <UPDOWN><DETAIL>",
    ),
    notification(
        "%NOTIFICATION",
        rf"%NOTIFICATION(?:\(Hard Reset\))?: (?P<way>sent|received) (?:to|from) "
        rf"neighbor {_NEIGHBOUR}"
        r"<ANY> \d{1,3}/\d{1,3} \((?P<detail>[^)]{1,200})\)",
    ),
    session(
        "bgp",
        " went from ",
        rf"(?<!\S){_NEIGHBOUR}(?: fd -?\d{{1,6}})? went from "
        r"(?=Established|\w{{1,16}} to Established)"
        r"<FROMTO>",
    ),
    session(
        "bfd",
        "mhop:",
        r"(?i:-change): \[(?:data plane: )?mhop:\w{2,3} peer:<PEER>"
        r"[^\]]{0,200}?(?:ifname:<PORT>)?\] "
        r"<FROMTO>(?: reason:<DETAIL>)?",
    ),
    link("Intf ", r"Intf <PORT>\(\d{1,10}\) has (?:gone|come) <UPDOWN>"),
)
