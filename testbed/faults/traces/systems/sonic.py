"""SONiC. Its BGP messages are in `frr`."""

from testbed.faults.traces.systems.form import link

FORMS = (
    link("oper state set", r"Port <PORT> oper state set from \w{1,20} to <UPDOWN>"),
    link("operation status", r"Set operation status <UPDOWN> to host interface <PORT>"),
    link("admin status to", r"(?:Set port|Configure) <PORT> admin status to down", "admin"),
)
