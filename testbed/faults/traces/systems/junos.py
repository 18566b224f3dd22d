"""Junos, plain and structured."""

from testbed.faults.traces.systems.form import link

FORMS = (
    link(
        "SNMP_TRAP_LINK_",
        r"SNMP_TRAP_LINK_<UPDOWN><ANY>(?:ifAdminStatus |admin-status=\")(?P<admin>down)?"
        r".{0,80}?(?:ifName |interface-name=\")<PORT>",
    ),
    link("LACP_INTF_DOWN", r"LACP_INTF_DOWN: <PORT>: ", "down"),
)
