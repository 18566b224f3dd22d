"""SONiC. Its BGP messages, and those of software BFD, are in `frr`."""

from testbed.faults.traces.systems.form import (
    ENABLED,
    NO_CHANGE,
    Fields,
    Report,
    Suspect,
    form,
    ignored,
    link,
    session,
)


def _read_netlink(fields: Fields) -> Report:
    """portsyncd prints a port's state whenever anything about the port changes."""
    is_down = (fields["enabled"], fields["oper"]) == ("1", "0")
    return Suspect("link event", False, fields["port"], echo_of="node") if is_down else NO_CHANGE


FORMS = (
    ignored("oper state set", r"Port <PORT> oper state set from (?!up)\w{1,20} to down"),
    link("oper state set", r"Port <PORT> oper state set from \w{1,20} to <UPDOWN>"),
    link("operation status", r"Set operation status <UPDOWN> to host interface <PORT>"),
    link("admin status to", r"(?:Set port|Configure) <PORT> admin status to down", "admin"),
    ignored("admin status to", r"(?:Set port|Configure) <PORT> admin status to up", ENABLED),
    link("admin status DOWN", r"Set admin status DOWN <ANY>(?:for|to) port <PORT>", "admin"),
    form(
        "nlmsg type:",
        r"nlmsg type:\d{1,3} key:<PORT> admin:(?P<enabled>\d) oper:(?P<oper>\d)",
        _read_netlink,
    ),
    session(
        "bfd",
        "BFD session state",
        r"BFD session state for [^|\s]{1,40}\|(?:default|<PORT>)\|<PEER> changed from <FROMTO>",
    ),
)
