"""Cumulus Linux's switchd, and the BFD of its ptmd. Its other sessions are in `frr`."""

from testbed.faults.traces.systems.form import ENABLED, ignored, link, session

_NETLINK = r"<NETDEV>(?:: ifindex|, family \d{1,3}, ifi) \d{1,10}, "

FORMS = (
    link(", oper ", _NETLINK + "oper <UPDOWN>"),
    link(", admin ", _NETLINK + "admin down", "admin"),
    ignored(", admin ", _NETLINK + "admin up", ENABLED),
    link("kernel carrier", r"<NETDEV>: setting kernel carrier: <UPDOWN>"),
    session(
        "bfd",
        " peer ",
        r"Session \dx[0-9a-f]{1,8} <UPDOWN> peer <PEER>"
        r"(?: Rsn (?P<detail>\S{1,40}) prev st (?P<old>\w{1,16}))?",
    ),
    session(
        "bfd",
        " to peer ",
        r"Session \dx[0-9a-f]{1,8} <UPDOWN> to peer <PEER>(?:, Reason <DETAIL>)?",
    ),
)
