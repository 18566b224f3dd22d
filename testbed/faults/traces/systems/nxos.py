"""Cisco NX-OS. Its BFD and BGP messages are in `ios`."""

from testbed.faults.traces.systems.form import ENABLED, ignored, link

_ORDERED = r"\w{0,30}_ADMIN_DOWN|_CFG_CHANGE|_CHANNEL_MEMBERSHIP_UPDATE"

FORMS = (
    link(
        "PORT-",
        rf"PORT-\d-IF_(?:UP|DOWN(?P<admin>{_ORDERED})?\w{{0,50}}): Interface <PORT>"
        r"(?:,? ?\(<ANY>\))? is (?:admin )?<UPDOWN>(?: ?\((?P<cause>.{1,200})\))?",
    ),
    ignored("IF_ADMIN_UP", r"PORT-\d-IF_ADMIN_UP", ENABLED),
    link("_CHANNEL-", r"CHANNEL-\d-PORT_(?:INDIVIDUAL_DOWN|DOWN|UP): <ANY> <PORT> is <UPDOWN>"),
)
