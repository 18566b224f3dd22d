"""Cumulus Linux's switchd, in syslog and in /var/log/linkstate. Its sessions are in `frr`."""

from testbed.faults.traces.systems.form import ENABLED, ignored, link

_NETLINK = r"<NETDEV>(?:: ifindex|, family \d{1,3}, ifi) \d{1,10}, "

FORMS = (
    link(", oper ", _NETLINK + "oper <UPDOWN>"),
    link(", admin ", _NETLINK + "admin down", "admin"),
    ignored(", admin ", _NETLINK + "admin up", ENABLED),
    link("kernel carrier", r"<NETDEV>: setting kernel carrier: <UPDOWN>"),
)
