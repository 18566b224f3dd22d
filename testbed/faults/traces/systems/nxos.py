"""Cisco NX-OS."""

from testbed.faults.traces.systems.form import link

FORMS = (
    link(
        "PORT-",
        r"PORT-\d-IF_(?:UP|DOWN(?P<admin>\w{0,20}_ADMIN_DOWN|_CFG_CHANGE)?\w{0,50}): "
        r"Interface <PORT>(?:,? ?\(<ANY>\))? is <UPDOWN>(?: ?\((?P<cause>.{1,200})\))?",
    ),
    link("_CHANNEL-", r"CHANNEL-\d-PORT_(?:INDIVIDUAL_DOWN|DOWN|UP): <ANY> <PORT> is <UPDOWN>"),
)
