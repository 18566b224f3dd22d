"""The daemons that manage a Linux host's interfaces: systemd-networkd, NetworkManager, dhcpcd."""

from testbed.faults.traces.systems.form import ENABLED, ignored, link

FORMS = (
    # systemd-networkd's "Link DOWN" is the flag that `ip link set` clears.
    link("Link DOWN", r"networkd\S{0,12}(?: [\d-]{1,10}){0,3} <NETDEV>: Link DOWN", "admin"),
    ignored("Link UP", r"networkd\S{0,12}(?: [\d-]{1,10}){0,3} <NETDEV>: Link UP", ENABLED),
    link("arrier", r"<NETDEV>: (?:Lost carrier|[Cc]arrier lost)", "down"),
    link("carrier", r"<NETDEV>: (?:Gained carrier|carrier acquired)", "up"),
    link("connected", r"\(<NETDEV>\): (?:carrier: )?link disconnected(?! \(calling)", "down"),
    link("connected", r"\(<NETDEV>\): (?:carrier: )?link connected", "up"),
)
