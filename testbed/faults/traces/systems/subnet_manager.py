"""An InfiniBand fabric's links, as NVIDIA's OpenSM and UFM report them.

A port has its switch's name and its number, as in the output of `ibnetdiscover`.
"""

from testbed.faults.traces.systems.form import Fields, Link, Report, Suspect, form, link


def _read_state(fields: Fields) -> Link:
    """A port that is found in INIT has been down, and has a link again."""
    lost = fields["state"] == "DOWN" or fields["old"] == "ACTIVE"
    return Link(fields["port"], "down" if lost else "up")


def _read_trap(_: Fields) -> Report:
    """Trap 128 says neither which of a switch's ports changed, nor in which direction."""
    return Suspect("link event", up=False, echo_of="node")


FORMS = (
    form(
        "changed state from",
        r"osm_\w{1,40}: Switch 0x[0-9a-f]{16} (?:MF\d;)?(?P<node>[^:]{1,64}?)(?::\S{1,40})? "
        r"port (?P<port>\d{1,3}) ?(?:\(\S{1,20}\) )?changed state from <FROMTO>",
        _read_state,
    ),
    form("Link state change", r"Reporting <ANY>Link state change", _read_trap),
    link(
        "(Switch:",
        r"Link (?:went|is) <UPDOWN>: <ANY>\(Switch:(?P<node>[^:()]{1,64})[^()]{0,40}\) ?"
        r"[0-9a-f]{16}:(?P<port>\d{1,3})",
    ),
)
