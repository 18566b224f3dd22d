"""The lines in which a device boots, SONiC starts its ports anew, or a driver makes a port."""

from testbed.faults.traces.systems.form import Started, form

FORMS = (
    form("renamed from", r"<NETDEV>: renamed from ", lambda fields: Started(fields["port"])),
    form("Linux version", r"Linux version \d", lambda _: Started()),
    form("RESTART", r"%SYS-\d-(?:SYSTEM_)?RESTART", lambda _: Started()),
    form("System ready", r"%ASCII-CFG-\d-CONF_CONTROL: System ready", lambda _: Started()),
    form("Starting Orchestration", r"--- Starting Orchestration Agent", lambda _: Started()),
)
